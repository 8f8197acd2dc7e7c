import json
from collections.abc import Mapping
from typing import TypeVar, cast

from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types import ImageContent, TextContent

from ._error import MelraError, refusal

T = TypeVar("T")


async def call(client: Client, tool: str, arguments: Mapping[str, object], returns: type[T]) -> T:
    """Calls a tool with the arguments that are not `None`. Its JSON is taken to be what it `returns`."""
    try:
        result = await client.call_tool(tool, {name: it for name, it in arguments.items() if it is not None})
    except ConnectionClosedError as error:
        detail = "The host went away. It may have run: check the task's status before asking again."
        raise MelraError("host_connection_lost", detail) from error
    text = "".join(block.text for block in result.content if isinstance(block, TextContent))
    if result.is_error:
        raise refusal(text)
    fields = json.loads(text)
    for block in result.content:
        if isinstance(block, ImageContent):
            fields["image"] = {"mimeType": block.mime_type, "data": block.data}
    return cast(T, fields)
