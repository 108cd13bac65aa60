// Turns the gateway's /openapi.json into the global type Wire that the console is checked against.
import { mkdirSync, writeFileSync } from "node:fs";
import openapiTS, { astToString } from "openapi-typescript";
import { startGateway } from "../../../sdk/typescript/scripts/gateway.js";

const gateway = await startGateway();
const { openapi, info, components } = await fetch(`${gateway.url}/openapi.json`).then((response) => response.json()).finally(gateway.close);
const types = astToString(await openapiTS({ openapi, info, components }));
mkdirSync(new URL("build", import.meta.url), { recursive: true });
writeFileSync(new URL("build/wire.d.ts", import.meta.url), `${types}\ndeclare global { type Wire = components["schemas"]; }\n`);
