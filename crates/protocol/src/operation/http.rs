use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, UrlText};
use crate::{
    bounded::{Int, Text},
    request::Scalar,
    secret::SecretName,
};

pub type HttpHeaders = BTreeMap<String, Text<0, 8192>>;
pub type HttpBody = Text<0, 262_144>;

words! {
    HttpAction { Request = "request" }
}

words! {
    HttpMethod {
        Get = "GET", Head = "HEAD", Post = "POST", Put = "PUT", Patch = "PATCH", Delete = "DELETE",
        Options = "OPTIONS",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HttpOperation {
    pub action: HttpAction,
    pub method: HttpMethod,
    pub url: UrlText,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<HttpHeaders>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<HttpBody>,
    /// The name of a secret that MELRA holds and adds
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credential: Option<SecretName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<Int<100, 3_600_000>>,
}

impl HttpOperation {
    /// An operation with every other field at its default.
    pub const fn new(method: HttpMethod, url: UrlText) -> Self {
        Self {
            action: HttpAction::Request,
            method,
            url,
            headers: None,
            body: None,
            credential: None,
            timeout_ms: None,
        }
    }
}

impl Operation {
    /// The name of the secret that it asks to have sent.
    pub fn credential(&self) -> Option<&str> {
        match self {
            Self::Http(asked) => asked.credential.as_deref(),
            _ => None,
        }
    }
}

/// A GET that shows whether it happened
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    pub url: UrlText,
    /// Any 2xx by default
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Int<100, 599>>,
    /// The body contains it
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<Text<1, 10_000>>,
    /// By dotted path in the JSON body
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<BTreeMap<String, Scalar>>,
}
