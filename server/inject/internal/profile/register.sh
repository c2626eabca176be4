#!/bin/sh
# Registers the Keycloak client once, then idles. Children run in the
# background because a shell handles SIGTERM only while it waits.
trap 'exit 0' TERM INT
run() { "$@" & wait $!; }
if [ "$SPIRE_ENABLED" = true ]; then
  echo "waiting for $SVID_FILE"
  until [ -s "$SVID_FILE" ] && run python -c '
import base64, json, os
claims = open(os.environ["SVID_FILE"]).read().split(".")[1]
subject = json.loads(base64.urlsafe_b64decode(claims + "=" * (-len(claims) % 4)))["sub"]
with open(os.environ["CLIENT_ID_FILE"], "w") as out: out.write(subject)
'; do run sleep 1; done
else
  printf %s "$CLIENT_NAME" >"$CLIENT_ID_FILE" || exit 1
fi
until run python client_registration.py; do
  echo "registration failed; retrying"
  run sleep 2
done
: >"$REGISTERED_FILE"
while :; do run sleep 3600; done
