"""Which paths usually hold secrets, judged by name alone."""

import os
import re

# In the home folder.
CREDENTIALS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".docker", ".kube", ".config/gh", ".config/gcloud"),
    *(".netrc", ".git-credentials", ".npmrc", ".pypirc", ".cargo/credentials.toml"),
    *(".password-store", ".local/share/keyrings", "Library/Keychains"),
)
# Installed packages are public, and many of them ship sample keys.
PACKAGES = frozenset({"node_modules", ".venv", "venv", "site-packages"})

_SETTINGS = r"\.env(rc|[.-].+)?|.+\.env|\.(netrc|pgpass|pypirc|git-credentials)|\.dev\.vars"
_KEYS = r"id_(rsa|dsa|ecdsa|ed25519)[\w-]*|.+\.(key|pem|p12|pfx|ppk|jks|keystore)"
_EITHER = f"(?i)(?:{_SETTINGS})|(?P<key>{_KEYS})"
_SAMPLES = frozenset({"example", "sample", "template", "dist", "defaults", "js", "ts"})
_PUBLIC = frozenset({"cert", "cacert", "ca", "chain", "fullchain", "pub", "public"})
_FIXTURES = frozenset({"test", "tests", "testdata", "fixtures", "__tests__", "spec"})


def secret_names() -> re.Pattern[str]:
    """Matches the whole name of every secret file, and of a few that `secret` lets go."""
    return re.compile(_EITHER)


def secret(path: str) -> bool:
    """Whether a file is one of settings or keys. `path` is relative if it is in the workspace."""
    *folders, name = path.casefold().replace(os.sep, "/").split("/")
    found = secret_names().fullmatch(name)
    if not found or not PACKAGES.isdisjoint(folders):
        return False
    words = re.split(r"[._-]", name)
    if not found["key"]:
        return _SAMPLES.isdisjoint(words)
    if not os.path.isabs(path) and not _FIXTURES.isdisjoint(folders):
        return False  # a suite cannot run without its sample keys
    return not name.endswith(".pem") or "key" in name or _PUBLIC.isdisjoint(words)
