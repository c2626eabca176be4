"""Fails once, as when Keycloak is not up yet, and then writes a secret."""
import os
import pathlib
import sys

for name in "CLIENT_NAME", "KEYCLOAK_REALM", "KEYCLOAK_ADMIN_USERNAME", "KEYCLOAK_ADMIN_PASSWORD":
    assert os.environ[name], name
assert pathlib.Path("/shared/client-id.txt").read_text()

tried = pathlib.Path("/tmp/tried")
if not tried.exists():
    tried.touch()
    sys.exit("Keycloak is not up yet")
pathlib.Path(os.environ["SECRET_FILE_PATH"]).write_text("registered")
