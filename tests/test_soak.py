from support.soak import Soak


def test_faults_break_no_promise(tmp_path):
    tally = Soak(tmp_path.resolve(), seed=1).run(30)
    assert {code for _, code in tally} >= {0, 1, -9}
