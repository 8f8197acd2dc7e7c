"""The package's types must have every kind, action, field and word that the real program takes."""

from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin, get_type_hints, is_typeddict

from mcp import Client, StdioServerParameters
from world import PROGRAM, World

from melra import Melra
from melra.types import Operation, TaskRequest, WorkflowDefinition, WorkRequest

Schema = dict[str, Any]


def describe(hint: object) -> Schema:
    """A type, as far as a schema of its fields and words."""
    if get_origin(hint) is Literal:
        words = get_args(hint)
        return {"const": words[0]} if len(words) == 1 else {"enum": words}
    if is_typeddict(hint):
        return {"properties": {name: describe(field) for name, field in get_type_hints(hint).items()}}
    return {"anyOf": [describe(part) for part in get_args(hint)]}


def places(schema: Schema, at: str = "", shared: Schema | None = None) -> Iterator[str]:
    """Each field and word, by its place: `.operation(file).action=read`."""
    fields = schema.get("properties", {})
    if options := schema.get("oneOf") or schema.get("anyOf") or ("items" in schema and [schema["items"]]):
        for option in options:
            yield from places(option, at, fields)
        return
    tag = fields.get("kind", {}).get("const") or fields.get("type", {}).get("const")
    here = f"{at}({tag})" if tag else at
    yield from (f"{here}={word}" for word in schema.get("enum", [schema.get("const")]) if word)
    for name, field in ((shared or {}) | fields).items():
        yield f"{here}.{name}"
        yield from places(field, f"{here}.{name}")


class Types(World):
    def assert_declares(self, hint: object, wanted: set[str]) -> None:
        self.assertTrue(wanted)
        self.assertEqual(wanted - set(places(describe(hint))), set(), f"{hint} has fallen behind")

    async def test_the_request_types_have_all_that_the_program_takes(self) -> None:
        env = {**self.env, "MELRA_TOOLS": "kernel,work"}
        server = StdioServerParameters(command=str(PROGRAM), args=["serve"], cwd=self.workspace, env=env)
        async with Client(server) as client:
            inputs = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
            operations = (await Melra(client).capabilities())["operations"]

        actions = {f"({kind}).action={action}" for kind in operations for action in operations[kind]}
        definition = inputs["melra_workflow_plan"]["properties"]["definition"]
        self.assert_declares(Operation, actions)
        self.assert_declares(TaskRequest, set(places(inputs["melra_plan"])))
        self.assert_declares(WorkflowDefinition, set(places(definition)))
        self.assert_declares(WorkRequest, set(places(inputs["relay_create_work"])))
