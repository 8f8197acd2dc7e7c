//! Claiming an item, keeping it, and losing it.

use melra_protocol::{
    Code, Digest, Fault, Id, Result, Time,
    work::{Fingerprint, Happening, Name, State, Ttl},
};
use serde::{Deserialize, Serialize};

use super::{Applied, Item, Stage};

const DEFAULT_TTL_SECONDS: i64 = 300;

/// The kernel derives a lease's token from its id, so no secret is kept here.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub id: Id,
    pub agent: Name,
    pub claimed_at: Time,
    pub expires_at: Time,
    ttl_ms: i64,
    /// The workspace when it was claimed.
    fingerprint: Fingerprint,
    /// A mutation was started under it.
    pub(super) mutated: bool,
}

/// An agent's request for an item.
#[derive(Debug, Clone)]
pub struct Bid {
    /// The id of the lease, if it gets one.
    pub lease: Id,
    pub agent: Name,
    pub ttl: Option<Ttl>,
    pub key: Option<Name>,
    pub fingerprint: Fingerprint,
}

pub fn stale_lease() -> Fault {
    Fault::new(Code::LeaseStale, "That token is not the token of a live lease on this work")
}

impl Item {
    /// The lease on record, which may have run out and be waiting for [`Item::expire`].
    pub const fn lease(&self) -> Option<&Lease> {
        self.lease.as_ref()
    }

    /// The fence that every write under a lease passes. It goes by the time alone, swept or not.
    pub fn held(&self, lease: Id, now: Time) -> Result<&Lease> {
        self.lease.as_ref().filter(|held| held.id == lease && now < held.expires_at).ok_or_else(stale_lease)
    }

    /// Refuses a caller without a token while somebody holds the item.
    pub(super) fn check_unheld(&self) -> Result<()> {
        self.lease.as_ref().map_or(Ok(()), |lease| {
            let cause = format!("{} holds item {} until {}", lease.agent, self.id, lease.expires_at);
            Err(Fault::new(Code::LeaseHeld, cause))
        })
    }

    /// A repeat under the same key changes nothing, so that its caller gets the first lease again.
    pub fn claim(&mut self, bid: Bid, now: Time) -> Applied {
        let key = bid.key.as_ref().map(Digest::of);
        if key.is_some() && key == self.claim_key {
            return match self.lease.as_ref().filter(|lease| now < lease.expires_at) {
                Some(lease) if lease.agent == bid.agent => Ok(Vec::new()),
                Some(_) => {
                    Err(Fault::new(Code::IdempotencyKeyConflict, "Another agent claimed with this key"))
                }
                None => {
                    Err(Fault::new(Code::IdempotencyKeyConflict, "The lease that this key got has ended"))
                }
            };
        }
        self.check_unheld()?;
        if self.state() != State::Ready {
            return Err(self.conflict("claimed"));
        }
        let Bid { lease: id, agent, ttl, fingerprint, .. } = bid;
        let ttl_ms = 1000 * ttl.map_or(DEFAULT_TTL_SECONDS, Ttl::get);
        let expires_at = now.plus(ttl_ms);
        self.lease = Some(Lease {
            id,
            agent: agent.clone(),
            claimed_at: now,
            expires_at,
            ttl_ms,
            fingerprint,
            mutated: false,
        });
        (self.stage, self.claims, self.claim_key) = (Stage::Claimed, self.claims + 1, key);
        Ok(vec![Happening::Claimed { agent, expires_at }])
    }

    /// A heartbeat is no event: there would be little else to read.
    pub fn heartbeat(&mut self, lease: Id, now: Time) -> Applied {
        let held = self.held(lease, now)?;
        self.lease = Some(Lease { expires_at: now.plus(held.ttl_ms), ..held.clone() });
        Ok(Vec::new())
    }

    /// The holder gives the item up. Work that it has submitted stays submitted.
    pub fn release(&mut self, lease: Id, now: Time) -> Applied {
        let agent = self.held(lease, now)?.agent.clone();
        self.lease = None;
        if self.stage == Stage::Claimed {
            self.stage = Stage::Open;
        }
        Ok(vec![Happening::Released { agent }])
    }

    /// Ends a lease that has run out. `workspace` is its fingerprint now, if that could be taken.
    pub fn expire(&mut self, workspace: Option<&Fingerprint>, now: Time) -> Applied {
        let Some(lease) = self.lease.take_if(|lease| lease.expires_at <= now) else { return Ok(Vec::new()) };
        if self.stage == Stage::Claimed {
            let blocked =
                |why: &str| Stage::Blocked(format!("the lease of {} ran out, and {why}", lease.agent));
            self.stage = match workspace {
                _ if lease.mutated => blocked("a change was started under it"),
                Some(found) if *found == lease.fingerprint => Stage::Open,
                Some(_) => blocked("the workspace has changed since it was claimed"),
                None => blocked("the workspace cannot be read"),
            };
        }
        Ok(vec![Happening::LeaseExpired { agent: lease.agent }])
    }
}
