FROM scratch AS pause
COPY double /double
ENTRYPOINT ["/double", "pause"]

FROM scratch AS app
COPY double /double
USER 2000
ENTRYPOINT ["/double"]

# The program that E2E_AUTHBRIDGE names, at the path and with the user that the engine expects.
FROM scratch AS authbridge-proxy
COPY authbridge-proxy /usr/local/bin/authbridge-proxy
USER 1001
