// An issuer on oidc-provider at $HOST:$PORT. It knows the resources $AGENT_URL and $TOOL_URL.
// Its clients have the secrets $AGENT_SECRET and $MCP_CLIENT_SECRET, and any user may log in with any password.
import { exportJWK, generateKeyPair, jwtVerify } from "jose";
import Provider, { type ClientMetadata, errors, type ResourceServer } from "oidc-provider";

import { setting } from "./setting.ts";

const exchangeGrant = "urn:ietf:params:oauth:grant-type:token-exchange";
const accessTokenType = "urn:ietf:params:oauth:token-type:access_token";

function resourceServer(resource: string): ResourceServer {
  if (resource !== setting("AGENT_URL") && resource !== setting("TOOL_URL")) {
    throw new errors.InvalidTarget(`${resource} is not a known resource`);
  }
  return { audience: resource, scope: "weather", accessTokenFormat: "jwt", jwt: { sign: { alg: "ES256" } } };
}

// Keycloak signs with RSA, so this issuer does not.
const { privateKey, publicKey } = await generateKeyPair("ES256", { extractable: true });

function confidentialClient(id: string, secret: string, grant: string): ClientMetadata {
  return { client_id: id, client_secret: secret, grant_types: [grant], response_types: [], redirect_uris: [] };
}

const provider = new Provider(`http://${setting("HOST")}:${setting("PORT")}`, {
  jwks: { keys: [await exportJWK(privateKey)] },
  clientDefaults: { id_token_signed_response_alg: "ES256" },
  clients: [
    { client_id: "chat", token_endpoint_auth_method: "none", redirect_uris: ["http://127.0.0.1/callback"] },
    confidentialClient("oidc-provider/weather-agent", setting("AGENT_SECRET"), exchangeGrant),
    confidentialClient("mcp-client", setting("MCP_CLIENT_SECRET"), "client_credentials"),
  ],
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: { getResourceServerInfo: (_, resource) => resourceServer(resource) },
  },
});

interface Exchange {
  subject_token: string;
  subject_token_type: string;
  resource: string;
}

// oidc-provider leaves this grant to its users. It checks the client, and makes the token.
provider.registerGrantType<Exchange>(
  exchangeGrant,
  async (context) => {
    const { client, params } = context.oidc;
    if (params.subject_token_type !== accessTokenType) {
      throw new errors.InvalidRequest("subject_token_type must name an access token");
    }
    const expected = { issuer: provider.issuer, audience: setting("AGENT_URL") };
    const { payload } = await jwtVerify(params.subject_token, publicKey, expected).catch(() => {
      throw new errors.InvalidRequest("subject_token is not valid for this client");
    });

    const token = new provider.AccessToken({
      accountId: String(payload.sub),
      client,
      grantId: String(payload.jti),
      gty: exchangeGrant,
      scope: params.scope,
      resourceServer: new provider.ResourceServer(params.resource, resourceServer(params.resource)),
    });
    context.body = {
      access_token: await token.save(),
      issued_token_type: accessTokenType,
      token_type: token.tokenType,
      expires_in: token.expiration,
    };
  },
  ["subject_token", "subject_token_type", "resource", "scope"],
);

provider.listen(Number(setting("PORT")), setting("HOST"));
