from importlib.metadata import version


def test_the_version(run):
    outcome = run("--version")
    assert (outcome.code, outcome.out) == (0, f"task2vec {version('task2vec')}\n")


def test_help_has_a_short_form_and_cuts_no_summary(run):
    assert "--weights" in run("zoo", "add", "-h").out
    for group in ([], ["zoo"]):
        summaries = run(*group, "-h").out.partition("Commands:")[2]
        assert "train" in summaries
        assert "..." not in summaries
