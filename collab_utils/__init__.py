"""The machinery under the CollabSkill notebooks."""
