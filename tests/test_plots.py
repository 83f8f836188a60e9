from collab_utils import plots


def test_a_short_label_is_kept_and_a_longer_one_wrapped():
    assert plots.short([7, "a b", "one two three"], 8) == ["7", "a b", "one two\nthree"]


def test_long_names_that_differ_at_their_end_can_be_told_apart():
    labels = plots.short(f"a-provider/{'model_' * 20}v{version}" for version in (1, 2))
    assert [(label[:11], label[-2:]) for label in labels] == [("a-provider/", "v1"), ("a-provider/", "v2")]
    assert [len(line) for line in labels[0].splitlines()] == [30, 30]
