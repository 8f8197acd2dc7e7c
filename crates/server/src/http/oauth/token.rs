//! Trading a code for a token.

use std::{sync::Arc, time::Instant};

use axum::{Json, body::Body, extract::State};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use melra_protocol::Digest;
use serde_json::{Value, json};

use super::{Code, Rejected, SCOPE, fields, reject};
use crate::http::{Site, guard};

pub(super) async fn exchange(State(site): State<Arc<Site>>, body: Body) -> Result<Json<Value>, Rejected> {
    let given = fields(&guard::small(body).await?);
    let field = |name: &str| given.get(name).map_or("", String::as_str);
    if field("grant_type") != "authorization_code" {
        return Err(reject("unsupported_grant_type", "Only `authorization_code` is supported."));
    }
    let is_theirs = |Code { asked, expires, .. }: &Code| {
        Instant::now() < *expires
            && field("client_id") == asked.client
            && ["", &asked.redirect].contains(&field("redirect_uri"))
            && URL_SAFE_NO_PAD.encode(Digest::of_bytes(field("code_verifier").as_bytes()).0)
                == asked.challenge
    };
    let invalid = || reject("invalid_grant", "The code is unknown, used, expired or another's.");
    // One try uses a code up, right or wrong.
    let code = site.oauth.codes.lock().remove(field("code")).filter(is_theirs).ok_or_else(invalid)?;
    let token = site.with_gate(move |gate| gate.redeem(*code.consent)).await?.ok_or_else(invalid)?;
    Ok(Json(json!({"access_token": token, "token_type": "Bearer", "scope": SCOPE})))
}
