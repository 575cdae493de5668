// Submit and approve with the types that openapi-typescript makes. It prints what the test compares.
import createClient from "openapi-fetch";
import type { paths } from "./generated.js";

declare const process: { argv: string[] };
const [baseUrl, submitterToken, approverToken, sheet, document] = process.argv.slice(2);
const as = (token: string) => createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${token}` } });

const submitted = await as(submitterToken).POST("/v1/runs", { body: { sheet, document: JSON.parse(document) } });
if (!submitted.data) throw new Error(submitted.error.detail);

const approved = await as(approverToken).POST("/v1/runs/{id}/approvals", {
  params: { path: { id: submitted.data.id } },
  body: { decision: "approve", basis: submitted.data.basis },
});
if (!approved.data) throw new Error(approved.error.detail);
console.log(JSON.stringify([submitted.data.verdict, approved.data.verdict]));

// Never called: these compile only if fields that have defaults may be left out.
export const unused = () => [
  as("").POST("/v1/principals", { body: { name: "n" } }),
  as("").POST("/v1/tokens", { body: { principal: "p" } }),
  as("").POST("/v1/runs/{id}/outcomes", { params: { path: { id: "" } }, body: { outcomes: [{ rule: "r" }] } }),
];
