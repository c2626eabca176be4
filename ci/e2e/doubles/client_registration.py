"""Stands in for client registration. It fails once, as when Keycloak is not up yet, and then writes a secret."""
import os
import pathlib
import sys

REQUIRED_VARIABLES = ("CLIENT_NAME", "KEYCLOAK_REALM", "KEYCLOAK_ADMIN_USERNAME", "KEYCLOAK_ADMIN_PASSWORD")

for name in REQUIRED_VARIABLES:
    assert os.environ[name], name
client_id = pathlib.Path("/shared/client-id.txt").read_text()
assert client_id

first_attempt_marker = pathlib.Path("/tmp/tried")
if not first_attempt_marker.exists():
    first_attempt_marker.touch()
    sys.exit("Keycloak is not up yet")

secret_file = pathlib.Path(os.environ["SECRET_FILE_PATH"])
secret_file.write_text("registered")
