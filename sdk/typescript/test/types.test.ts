// The package's declarations must have every kind, action, field and word that the real program takes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { Melra } from "melra";
import ts from "typescript";

import { World } from "./world.js";

interface Schema {
  const?: string;
  enum?: string[];
  properties?: Record<string, Schema>;
  items?: Schema;
  oneOf?: Schema[];
  anyOf?: Schema[];
}

const TAGS = ["kind", "type"];

const entry = fileURLToPath(import.meta.resolve("melra")).replace(/js$/, "d.ts");
const program = ts.createProgram([entry], { strict: true, module: ts.ModuleKind.NodeNext, types: [] });
const checker = program.getTypeChecker();

/** An exported type, as far as a schema of its fields and words. */
function declared(name: string): Schema {
  const module = checker.getSymbolAtLocation(program.getSourceFile(entry) ?? assert.fail(entry));
  const symbol = module && checker.tryGetMemberInModuleExports(name, module);
  return describe(checker.getDeclaredTypeOfSymbol(symbol ?? assert.fail(name)));
}

function describe(type: ts.Type): Schema {
  if (type.isStringLiteral()) return { const: type.value };
  if (type.isUnion()) return { anyOf: type.types.map(describe) };
  if (checker.isArrayType(type))
    return { anyOf: checker.getTypeArguments(type as ts.TypeReference).map(describe) };
  if (!type.isClassOrInterface()) return {};
  const fields = type.getProperties().map((it) => [it.name, describe(checker.getTypeOfSymbol(it))] as const);
  return { properties: Object.fromEntries(fields) };
}

/** Each field and word, by its place: `.operation(file).action=read`. */
function places(schema: Schema, at = "", shared: Schema["properties"] = {}): string[] {
  const { properties = {}, items, oneOf, anyOf } = schema;
  const options = oneOf ?? anyOf ?? (items && [items]);
  if (options) return options.flatMap((option) => places(option, at, properties));
  const tag = TAGS.map((name) => properties[name]?.const).find(Boolean);
  const here = tag ? `${at}(${tag})` : at;
  const words = schema.enum ?? (schema.const ? [schema.const] : []);
  return [
    ...words.map((word) => `${here}=${word}`),
    ...Object.entries({ ...shared, ...properties }).flatMap(([name, field]) => [
      `${here}.${name}`,
      ...places(field, `${here}.${name}`),
    ]),
  ];
}

function assertDeclares(name: string, wanted: string[]): void {
  const known = new Set(places(declared(name)));
  assert.notEqual(wanted.length, 0);
  assert.deepEqual(
    wanted.filter((place) => !known.has(place)),
    [],
    `${name} has fallen behind`,
  );
}

test("the request types have all that the program takes", async (context) => {
  const { env, workspace } = new World(context);
  const client = new Client({ name: "tester", version: "1" });
  const server = { command: "melra", args: ["serve"], cwd: workspace };
  await client.connect(new StdioClientTransport({ ...server, env: { ...env, MELRA_TOOLS: "kernel,work" } }));
  const melra = new Melra(client);
  const [{ tools }, { operations }] = await Promise.all([client.listTools(), melra.capabilities()]);
  await melra.close();

  const input = (tool: string) => tools.find(({ name }) => name === tool)?.inputSchema as Schema;
  const actions = Object.entries(operations).flatMap(([kind, all]) =>
    all.map((it) => `(${kind}).action=${it}`),
  );
  assertDeclares("Operation", actions);
  assertDeclares("TaskRequest", places(input("melra_plan")));
  assertDeclares("WorkflowDefinition", places(input("melra_workflow_plan").properties?.definition ?? {}));
  assertDeclares("WorkRequest", places(input("relay_create_work")));
});
