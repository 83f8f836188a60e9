"""Carries a test's limits over to the process that reads documents."""

from unittest.mock import patch

from collab_utils.documents import limits


def under_limits(settings, job, arguments):
    with patch.multiple(limits, **settings):
        return job(*arguments)
