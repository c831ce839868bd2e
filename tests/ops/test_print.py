import pytest

from tests.ops.sample import call, ints


@pytest.mark.parametrize(("phase", "shown"), [("BOTH", "seen int64[2, 2] [7, 7, 7]\n"), ("BACKWARD", "")])
def test_print_writes_to_standard_error_on_every_run(phase, shown, capsys):
    sample = call("print", ints(2, 2, low=7, high=8), -1, "seen", 3, print_phase=phase)
    run = sample.program().compile()
    for _ in range(3):
        run(sample.inputs)
        assert capsys.readouterr() == ("", shown)
