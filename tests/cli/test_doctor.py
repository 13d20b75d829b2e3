import json
import sys
from argparse import Namespace

from atomic_agent.cli import doctor


def models_row(capsys):
    doctor.main(Namespace(workspace=None, json=True))
    return next(it for it in json.loads(capsys.readouterr().out)["checks"] if it["id"] == "models")


def test_a_local_model_that_cannot_be_fetched_is_a_finding(inside, monkeypatch, capsys):
    (inside.state / "config.toml").write_text('model = "local/smollm2-360m"')
    assert "downloads 724 MB" in models_row(capsys)["detail"]
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    row = models_row(capsys)
    assert not row["ok"] and "[local]" in row["detail"]
