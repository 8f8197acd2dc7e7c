use melra_protocol::{
    Output, Result,
    bounded::{List, Text},
    operation::{HttpBody, HttpHeaders, HttpMethod, HttpOperation, Operation, Probe, UrlText},
    request::{Predicate, Request},
    secret::SecretName,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Reason, Scope, request, submit};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Send {
    method: Option<HttpMethod>,
    url: UrlText,
    headers: Option<HttpHeaders>,
    body: Option<HttpBody>,
    credential: Option<SecretName>,
    verify: Option<Probe>,
    /// A repeat with it returns the first result
    idempotency_key: Option<Text<1, 200>>,
    reason: Reason,
}

pub(super) fn send(scope: Scope<'_>, call: Send) -> Result<Output> {
    let Send { method, url, headers, body, credential, verify, idempotency_key, reason } = call;
    let plain = HttpOperation::new(method.unwrap_or(HttpMethod::Get), url);
    let operation = Operation::Http(HttpOperation { headers, body, credential, ..plain });
    let required_evidence = List::fitted(verify.map(Predicate::HttpGet));
    submit(scope, Request { required_evidence, idempotency_key, ..request(reason, operation) })
}
