//! A request as it goes on the wire, and as a person is shown it.

use melra_core::{destination::Destination, http};
use melra_kernel::adapter::Vault;
use melra_protocol::{
    Code, Fault, Id, Output, Result,
    operation::{HttpMethod, HttpOperation},
    question::Preview,
    request::Effect,
};
use ureq::{
    Agent,
    http::{HeaderMap, HeaderName, HeaderValue, Request, Uri},
};
use url::Url;

use crate::{client, reply};

const IDEMPOTENCY_KEY: &str = "idempotency-key";

/// It may hold a secret, so it cannot be printed.
#[derive(Clone)]
pub(crate) struct Outgoing {
    pub url: Url,
    method: HttpMethod,
    headers: HeaderMap,
    body: Option<String>,
    /// Which secret it holds and how, in words.
    credential: Option<String>,
}

impl Outgoing {
    pub fn new(asked: &HttpOperation, vault: &Vault) -> Result<Self> {
        if asked.body.is_some() && http::effect(asked.method) == Effect::Read {
            return Err(invalid(format!("{} takes no body", asked.method)));
        }
        let needs_length = matches!(asked.method, HttpMethod::Post | HttpMethod::Put | HttpMethod::Patch);
        let mut outgoing = Self {
            url: sendable(&asked.url)?,
            method: asked.method,
            headers: HeaderMap::new(),
            body: asked.body.as_deref().or(needs_length.then_some("")).map(String::from),
            credential: None,
        };
        for (name, value) in asked.headers.iter().flatten() {
            outgoing.set(name, value)?;
        }
        if let Some(name) = &asked.credential {
            outgoing.authorise(name, vault)?;
        }
        Ok(outgoing)
    }

    /// Lets the server recognise a repeat, unless the caller has given a key of its own.
    pub fn identify(&mut self, effect: Id) -> Result<()> {
        if self.headers.contains_key(IDEMPOTENCY_KEY) {
            Ok(())
        } else {
            self.set(IDEMPOTENCY_KEY, &effect.to_string())
        }
    }

    /// The caller's headers were meant for one origin, and go to no other.
    pub fn redirect(&mut self, next: Url) -> Result<()> {
        if next.origin() != self.url.origin() {
            self.headers.clear();
        }
        self.url = sendable(next.as_str())?;
        Ok(())
    }

    pub fn preview(&self, asked: &HttpOperation, effect: Effect) -> Preview {
        let mut preview = Preview::titled(&format!("{} {}", self.method, http::target(self.url.as_str())));
        preview.undoable = (effect != Effect::Read).then_some(false);
        preview.fact("URL", self.url.as_str());
        if let Some(credential) = &self.credential {
            preview.fact("Secret", credential);
        }
        if let Some(headers) = asked.headers.as_ref().filter(|headers| !headers.is_empty()) {
            preview.list("Headers", headers.iter().map(|(name, value)| format!("{name}: {value}")));
        }
        if let Some(body) = &asked.body {
            preview.list("Body", body.split('\n'));
        }
        preview
    }

    /// Sends it once, and reads at most `limit` bytes of the reply's body.
    pub fn send(self, client: &Agent, limit: usize) -> Result<Output> {
        let head = Request::builder().method(self.method.as_str()).uri(self.url.as_str());
        let mut request = head.body(()).map_err(invalid)?;
        *request.headers_mut() = self.headers;
        let response = match self.body {
            Some(body) => client.run(request.map(|()| body)),
            None => client.run(request),
        };
        Ok(reply::read(&self.url, response.map_err(client::fault)?, limit))
    }

    fn authorise(&mut self, name: &str, vault: &Vault) -> Result<()> {
        let secret = vault.open(name)?;
        let Some(origin) =
            secret.origin.as_ref().filter(|_| secret.origin == http::origin(self.url.as_str()))
        else {
            let place = secret.origin.as_deref().unwrap_or("no origin");
            return Err(Fault::new(Code::SecretOriginMismatch, format!("The secret {name} is for {place}")));
        };
        // A reply cut to order could hold a piece of an echoed secret, and only a whole one is scrubbed.
        if self.headers.contains_key("range") {
            return Err(invalid("A request with a credential cannot ask for a range"));
        }
        match &secret.header {
            Some(header) => self.set(header, secret.reveal())?,
            None => self.set("authorization", &format!("Bearer {}", secret.reveal()))?,
        }
        let manner = secret.header.as_deref().unwrap_or("a bearer token");
        self.credential = Some(format!("{name}, sent as {manner} to {origin}"));
        Ok(())
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let header = HeaderName::from_bytes(name.as_bytes()).ok().filter(|_| http::may_set(name));
        let header = header.ok_or_else(|| invalid(format!("The header {name:.64} cannot be set")))?;
        // What the client would refuse only once it has connected must not pass for a lost reply.
        let value = HeaderValue::from_str(value).ok().filter(|_| value.is_ascii());
        let value = value.ok_or_else(|| invalid(format!("The header {header} is not one line of ASCII")))?;
        self.headers.try_insert(header, value).map(drop).map_err(|_| invalid("There are too many headers"))
    }
}

/// The URL in the one spelling that is judged, shown and sent.
fn sendable(url: &str) -> Result<Url> {
    Destination::of(url).map_err(client::refused)?;
    let mut url = Url::parse(url).map_err(invalid)?;
    url.set_fragment(None);
    url.as_str().parse::<Uri>().map_err(|error| invalid(format!("The URL cannot be sent: {error}")))?;
    Ok(url)
}

fn invalid(cause: impl std::fmt::Display) -> Fault {
    Fault::new(Code::InvalidInput, cause)
}
