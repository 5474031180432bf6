import pytest

from cord_fmri.cli.arguments import parse, to_settings


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("participant --model age --contrast age", "--model belongs to the group level"),
        ("participant --change 1 2", "--change belongs to the group level"),
        ("group --model age+sex", "--model needs --contrast"),
        ("group --n-permutations 100", "needs something to test"),
        ("group --change 1 ses-01", "two different sessions"),
        ("participant --low-pass 0.01 --high-pass 0.1", "no frequency would be left"),
        ("participant --low-pass 0.005", "no frequency would be left"),
        ("participant --worker slurm --worker-args --time=5", "with workflows/slurm/submit"),
        ("participant --methods none CORD", "cannot go with a method"),
        ("participant --methods stable --alpha 0.3", "--alpha has no effect"),
        ("participant --methods CORD --template atlas", "--template has no effect"),
        ("participant --methods template --template none", "cannot go with --template none"),
        ("participant --voxelwise --atlas m.nii --template t.npz", "--template is for regions"),
        ("participant --voxelwise --atlas m.nii --methods stable", "with CORD alone"),
        ("participant --map Yeo17 --n-clusters 7", "--n-clusters is for regions"),
        ("group --where age<30", "--where needs something to test"),
        ("group --model arm --reference arm", "expected COLUMN=LEVEL"),
        ("group --model arm --reference arm=a arm=b", "two levels"),
        ("participant --tr 2000", "expected seconds"),
        ("participant --session-label 1,01", "names a session twice"),
        ("participant --session-label 1 2 --train-sessions 3", "which --session-label leaves out"),
    ],
)
def test_options_that_cannot_be_meant_are_usage_errors(capsys, words, message):
    with pytest.raises(SystemExit, match="2"):
        parse(["in", "out", *words.split()])
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "model", "contrast"),
    [
        ("", None, ()),
        ("--model age", "age", ("age",)),
        ("--contrast age sex", "age + sex", ("age", "sex")),
        ("--model age+sex --contrast sex", "age+sex", ("sex",)),
        ("--change 1 2", "1", ("intercept",)),
    ],
)
def test_a_model_and_its_contrast_complete_each_other(words, model, contrast):
    hypothesis = to_settings(parse(["in", "out", "group", *words.split()])).hypothesis
    assert (hypothesis.model, hypothesis.contrast) == (model, contrast)


def test_the_help_says_which_result_to_use(capsys):
    with pytest.raises(SystemExit, match="0"):
        parse(["--help"])
    opening = capsys.readouterr().out.split("positional arguments")[0]
    assert all(f"seg-{method}" in opening for method in ("template", "stable", "pooled", "CORD"))


@pytest.mark.parametrize("level", ["participant", "group"])
def test_a_seed_of_zero_is_told_from_no_seed(level):
    given = to_settings(parse(["in", "out", level, "--random-seed", "0"]))
    default = to_settings(parse(["in", "out", level]))
    assert (given.hypothesis.random_seed, default.hypothesis.random_seed) == (0, None)
    assert to_settings(parse(["in", "out", level, "--random-seed", "7"])).fitting.random_seed == 7
