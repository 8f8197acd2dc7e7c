use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Output,
    gateway::{ServerId, ToolName},
};

words! {
    McpAction { Call = "call" }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpOperation {
    pub action: McpAction,
    pub server: ServerId,
    pub tool: ToolName,
    #[serde(default)]
    pub arguments: Output,
}
