package main

import (
	"encoding/base64"
	"os"
	"regexp"
	"strconv"
)

const (
	workloadAPIDir   = "/spiffe-workload-api"
	helperConfigFile = "/etc/spiffe-helper/helper.conf"
	tokenFile        = "/opt/jwt_svid.token"
)

var tokenModeSetting = regexp.MustCompile(`jwt_svid_file_mode = (\d+)`)

// writeToken does spiffe-helper's work: it writes a JWT SVID with the configured file mode.
func (c container) writeToken() error {
	if _, err := os.Stat(c.path(workloadAPIDir)); err != nil {
		return err
	}
	config, err := os.ReadFile(c.path(helperConfigFile))
	if err != nil {
		return err
	}
	mode, err := tokenFileMode(string(config))
	if err != nil {
		return err
	}

	header := base64.RawURLEncoding.EncodeToString([]byte(`{}`))
	claims := base64.RawURLEncoding.EncodeToString([]byte(`{"sub":"spiffe://test/agent"}`))
	token := header + "." + claims + ".x"
	return os.WriteFile(c.path(tokenFile), []byte(token), mode)
}

// tokenFileMode reads the mode from helper.conf. Without one, only the helper's own user can read the token.
func tokenFileMode(config string) (os.FileMode, error) {
	match := tokenModeSetting.FindStringSubmatch(config)
	if match == nil {
		return 0o600, nil
	}
	mode, err := strconv.ParseUint(match[1], 8, 32)
	return os.FileMode(mode), err
}

// prepareCombinedSidecar does the work that is otherwise done by the spiffe-helper and client-registration containers.
func (c container) prepareCombinedSidecar() error {
	if err := requireEnv("SPIRE_ENABLED", "CLIENT_REGISTRATION_ENABLED"); err != nil {
		return err
	}
	if os.Getenv("SPIRE_ENABLED") == "true" {
		if err := c.writeToken(); err != nil {
			return err
		}
	}
	if os.Getenv("CLIENT_REGISTRATION_ENABLED") == "true" {
		return c.registerClient()
	}
	return nil
}

// registerClient writes the credentials that Keycloak would issue.
func (c container) registerClient() error {
	if err := requireEnv("KEYCLOAK_ADMIN_PASSWORD", "CLIENT_ID_FILE", "CLIENT_NAME", "SECRET_FILE_PATH"); err != nil {
		return err
	}
	idFile := c.path(os.Getenv("CLIENT_ID_FILE"))
	if err := os.WriteFile(idFile, []byte(os.Getenv("CLIENT_NAME")), 0o644); err != nil {
		return err
	}
	secretFile := c.path(os.Getenv("SECRET_FILE_PATH"))
	return os.WriteFile(secretFile, []byte("registered"), 0o644)
}
