"""Presets, keys, prices and the network, through the installed command."""

import datetime
import ipaddress
import json
import ssl

import pytest
from support.scripted import call, delegate, shell, task, write
from support.wire import Turn, Wire

from atomic_agent.core.errors import UsageError
from atomic_agent.core.messages import Usage
from atomic_agent.models.presets import PRESETS
from atomic_agent.models.prices import look_up
from atomic_agent.models.providers import build_model
from atomic_agent.store import keys

KEY = "sk-Secret-0123456789"
CLOUD = [name for name, preset in PRESETS.items() if preset.cloud and preset.keys]


@pytest.fixture
def fresh(machine, wire):
    """A machine with no configuration, on which every cloud preset leads to the scripted server."""
    (machine.state / "config.toml").unlink()
    machine.env |= {PRESETS[it].url_variable: wire.url(PRESETS[it].kind) for it in CLOUD}
    return machine


def stored(machine):
    return b"".join(it.read_bytes() for it in machine.state.glob("sessions.sqlite*"))


@pytest.mark.parametrize("name", CLOUD)
def test_a_preset_needs_only_its_key_and_its_planner_has_a_price(fresh, wire, name):
    fresh.env[PRESETS[name].keys[-1]] = f"{KEY}\r\n"
    ended = fresh.turn("--solo", "--budget", "1")
    assert (ended.code, ended.last["text"]) == (0, "Done.")
    assert 0.0004 < ended.last["cost_usd"] < 0.005
    assert any(it.endswith(KEY) for it in wire.seen[0].headers.values())
    assert f"{name}/{PRESETS[name].planner}" in ended.err


def test_with_a_key_and_a_running_server_the_default_is_fusion(fresh, wire, server):
    plan = json.loads(delegate(task("a", ["a"], checks=["test -e a"]), final=True).calls[0][1])
    wire.script = [Turn(calls=(("fusion_delegate", plan),))]
    server.scripts["text-embedding"] = None
    server.script("qwen", write("a", "x"))
    fresh.env |= {"ANTHROPIC_API_KEY": KEY, "LMSTUDIO_BASE_URL": server.url}
    ended = fresh.cli("run", "--mode", "auto", "Make a.")
    assert (ended.code, fresh.tree()) == (0, {"a": "x"})
    assert ended.err.startswith(
        "Fusion: anthropic/claude-sonnet-5-6 plans (ANTHROPIC_API_KEY is set), "
        "and lmstudio/qwen writes."
    )
    assert "$0.0019 (planner alone, estimated: $0.00" in ended.err


def test_with_a_key_and_no_server_the_embedded_model_writes(fresh):
    fresh.env["OPENAI_API_KEY"] = KEY
    findings = json.loads(fresh.cli("doctor", "--json").out)["checks"]
    (detail,) = (it["detail"] for it in findings if it["id"] == "models")
    assert "openai/gpt-6.1-sol plans, and local/" in detail


def test_a_missing_key_names_its_variable(machine, server):
    machine.configure(tables=f'[providers.openai]\nbase_url = "{server.url}"\napi_key_env = "MINE"')
    ended = machine.cli("run", "-m", "openai/x", "Go.")
    assert (ended.code, server.requests) == (2, [])
    assert "Set MINE, or run: atomic-agent key set openai" in ended.err


def test_a_saved_key_is_private_is_used_and_gets_into_no_transcript(fresh, wire):
    assert "only you can read" in fresh.cli("key", "set", "OpenAI", stdin=f"\ufeff{KEY}\r\n").out
    assert (fresh.state / "keys.json").stat().st_mode & 0o777 == 0o600
    fresh.put({"notes.txt": f"The key is {KEY}."})
    wire.script = [Turn(calls=(("fs_read", {"path": "notes.txt"}),))]
    ended, listing = fresh.turn("--solo"), fresh.cli("key", "list", "--json")
    assert wire.seen[0].headers["authorization"] == f"Bearer {KEY}"
    assert b"The key is [key withheld]" in wire.seen[1].raw
    assert KEY not in ended.out + ended.err + listing.out + stored(fresh).decode("latin-1")
    assert [it["id"] for it in json.loads(listing.out) if it["source"]] == ["openai"]
    assert fresh.cli("key", "remove", "openai").code == 0
    assert KEY not in (fresh.state / "keys.json").read_text()


def test_a_worker_is_not_shown_a_key_and_cannot_write_its_stand_in_back(machine, server):
    machine.env["OPENAI_API_KEY"] = KEY
    machine.put({"settings": f"key = {KEY}\nport = 1\n"})
    server.script("big", delegate(task("a", ["settings"])))
    edit = call("fs_edit", path="settings", old="port = 1", new="port = 2")
    server.script("small", write("settings", "key = [key withheld]\nport = 2\n"), edit)
    ended = machine.turn()
    assert machine.tree() == {"settings": f"key = {KEY}\nport = 2\n"}
    assert KEY not in json.dumps(server.requests) + ended.out


def test_commands_do_not_get_the_providers_keys(machine, server):
    machine.env["GEMINI_API_KEY"] = KEY
    machine.solo(shell("echo [$GEMINI_API_KEY]"))
    assert "[]" in server.results("big")[0]


@pytest.mark.parametrize("arguments", [["set", "openai", KEY], ["set", KEY], ["remove", KEY]])
def test_a_key_is_not_taken_as_an_argument_nor_repeated(machine, arguments):
    ended = machine.cli("key", *arguments)
    assert (ended.code, KEY in ended.err) == (2, False)


def test_the_keyring_is_preferred_to_the_file(tmp_path, monkeypatch):
    ring = {}
    monkeypatch.setattr("keyring.set_password", lambda *it: ring.update({it[:2]: it[2]}))
    monkeypatch.setattr("keyring.get_password", lambda *it: ring.get(it))
    assert keys.save_key(str(tmp_path), "LAB_KEY", KEY) == "keyring"
    assert KEY not in (tmp_path / "keys.json").read_text()
    assert keys.find_key(str(tmp_path), "LAB_KEY") == ("LAB_KEY", "keyring", KEY)
    ring.clear()
    with pytest.raises(UsageError, match="Unlock it"):
        keys.find_key(str(tmp_path), "LAB_KEY")


def test_version_1_of_the_key_file_opens_and_a_newer_or_public_one_is_refused(tmp_path):
    path, state = tmp_path / "keys.json", str(tmp_path)
    path.write_text('{"version":1,"keys":{"LAB_KEY":"abc","OTHER":null}}')
    path.chmod(0o644)
    with pytest.raises(UsageError, match="chmod 600"):
        keys.saved_keys(state)
    path.chmod(0o600)
    assert keys.saved_keys(state) == {"LAB_KEY": "file", "OTHER": "keyring"}
    path.write_text('{"version":2}')
    with pytest.raises(UsageError, match="newer"):
        keys.save_key(state, "LAB_KEY", KEY)
    assert path.read_text() == '{"version":2}'


@pytest.mark.parametrize("tokens", [10_000, 400_000])
@pytest.mark.parametrize("name", ["gpt-6.1-sol", "claude-haiku-5-5", "deepseek-v4-pro"])
def test_prices_agree_with_the_catalogues_own_arithmetic(name, tokens, tmp_path):
    import genai_prices

    counts = {"cache_read_tokens": 4000, "cache_write_tokens": 1000, "output_tokens": 700}
    theirs = genai_prices.calc_price(genai_prices.Usage(input_tokens=tokens, **counts), name)
    for _ in ("looked up", "from the file"):
        ours = look_up(theirs.provider.id, name, "http://127.0.0.1", str(tmp_path / "prices"))
        assert ours.price.of(Usage(1, tokens, 4000, 700, 1000)) == pytest.approx(
            float(theirs.total_price)
        )


def test_an_open_model_on_a_server_of_ones_own_has_no_catalogue_price():
    assert look_up("lab", "deepseek-v4-pro", "http://127.0.0.1").price is None


@pytest.mark.parametrize(
    ("ref", "kind", "written", "base", "free"),
    [
        ("ollama/claude-like", None, "0.0.0.0", "http://127.0.0.1:11434", True),
        ("ollama/m", None, "box:9/v1/", "http://box:9", True),
        ("lab/m", "anthropic", " http://localhost:9/v1/", "http://localhost:9/v1", True),
        ("lab/claude-x", "anthropic", "http://localhost:9", "http://localhost:9/v1", False),
        ("lab/m", None, "http://box:9/v1/chat/completions", "http://box:9/v1", False),
    ],
)
def test_addresses_as_people_write_them(ref, kind, written, base, free):
    model = build_model(ref, kind=kind, base_url=written)  # it makes no request
    assert (model.server.base_url, model.info.local) == (base, free)


@pytest.mark.parametrize("written", ["localhost:8080", "http://", "http://a:b/v1", "ftp://a"])
def test_a_base_url_that_is_no_url(written):
    with pytest.raises(UsageError, match="base_url of lab"):
        build_model("lab/m", base_url=written)


def test_a_proxy_carries_requests_except_to_loopback(machine, server, wire):
    machine.env["HTTP_PROXY"] = wire.root
    machine.configure(tables='[providers.far]\nbase_url = "http://model.invalid/v1"\nlocal = true')
    assert machine.turn("--solo", "-m", "far/m").code == 0
    assert machine.solo("Hi.").last["text"] == "Hi."
    assert [it.path for it in wire.seen] == ["http://model.invalid/v1/chat/completions"]


def certificate(folder):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=lab"), datetime.timedelta(1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(address, False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "cert").write_bytes(signed.public_bytes(pem))
    (folder / "key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert", folder / "key")
    return context


def test_a_certificate_of_ones_own_is_trusted_only_when_named(machine, tmp_path):
    secure = Wire(certificate(tmp_path))
    try:
        machine.configure(tables=f'[providers.tls]\nbase_url = "{secure.root}/v1"')
        refused = machine.turn("--solo", "-m", "tls/m")
        machine.env["SSL_CERT_FILE"] = str(tmp_path / "cert")
        assert machine.turn("--solo", "-m", "tls/m").code == 0
    finally:
        secure.close()
    assert (refused.code, len(secure.seen)) == (2, 1)
    assert "SSL_CERT_FILE" in refused.last["reason"]
