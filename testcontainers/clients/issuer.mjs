// An OpenID Connect issuer: oauth2-mock-server, made to check its clients' credentials.
// Arguments: the port, the client secret, and the seconds for which a token is valid.
import { createPublicKey, verify } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { OAuth2Server } from "oauth2-mock-server";

const [port, secret, lifetime] = process.argv.slice(2);
const { issuer, service } = new OAuth2Server();
await issuer.keys.generate("RS256");
issuer.url = `http://127.0.0.1:${port}`;

// The subject of an assertion, if the key that is registered for it has signed it.
function asserted(jwt) {
  const [header, claims, signature] = jwt.split(".");
  const { sub, exp } = JSON.parse(Buffer.from(claims, "base64url"));
  if (!existsSync(`${sub}.pem`)) return null;
  const key = { key: createPublicKey(readFileSync(`${sub}.pem`)), dsaEncoding: "ieee-p1363" };
  const isSigned = verify("sha256", Buffer.from(`${header}.${claims}`), key, Buffer.from(signature, "base64url"));
  return isSigned && exp * 1000 > Date.now() ? sub : null;
}

function client(request) {
  if (request.body.client_assertion) return asserted(request.body.client_assertion);
  const basic = Buffer.from((request.headers.authorization ?? "").slice(6), "base64").toString();
  return basic.endsWith(`:${secret}`) ? basic.split(":")[0] : null;
}

function grant(claims, sub) {
  Object.assign(claims, { sub, aud: "kafka", exp: claims.iat + Number(lifetime) });
  if (sub) console.log(`issued to ${sub} with scope ${claims.scope}`);
}

service.on("beforeTokenSigning", (token, request) => grant(token.payload, client(request)));
service.on("beforeResponse", (response, request) => {
  if (!client(request)) Object.assign(response, { statusCode: 401, body: { error: "invalid_client" } });
});

async function jwtBearer(request, response) {
  const form = new URLSearchParams(await text(request));
  const isBearer = form.get("grant_type") === "urn:ietf:params:oauth:grant-type:jwt-bearer";
  const sub = isBearer && asserted(form.get("assertion"));
  const access_token = await issuer.buildToken({ scopesOrTransform: (_, claims) => grant(claims, sub) });
  response.writeHead(sub ? 200 : 400).end(JSON.stringify(sub ? { access_token } : { error: "invalid_grant" }));
}

createServer((request, response) => (request.url === "/jwt-bearer" ? jwtBearer : service.requestHandler)(request, response))
  .listen(Number(port), "127.0.0.1", () => console.log("listening"));
