//! What depends on a clock that the tests of the binary cannot move.

use std::collections::BTreeMap;
use std::time::Duration;

use larkrein_core::Timestamp;
use larkrein_core::guard::state::{
    Admission, Credential, Flood, Job, SESSION_LIFETIME, Session, Transaction, Vault,
};
use larkrein_core::guard::{
    Breaker, Call, Caller, Edit, Keyring, Manifest, Redactor, Status, TraceId, Versioned,
};

use super::manifest;

struct World {
    manifest: Manifest,
    records: BTreeMap<String, Option<Versioned>>,
}

fn at(seconds: u64) -> Timestamp {
    Timestamp::from_millis(seconds * 1000)
}

fn keyring() -> Keyring {
    Keyring::new([1; 32])
}

impl World {
    fn new(keys: &str) -> Self {
        let keys = format!("side_effect: readonly\n    allowed_agents: [a]\n    {keys}");
        Self { manifest: manifest("", &keys), records: BTreeMap::new() }
    }

    fn apply<R>(
        &mut self,
        seconds: u64,
        transition: impl FnOnce(&mut Transaction, &Manifest) -> R,
    ) -> R {
        let keyring = keyring();
        let mut transaction = Transaction::new(at(seconds), &keyring, self.records.clone());
        let result = transition(&mut transaction, &self.manifest);
        for change in transaction.finish().unwrap().into_iter().flat_map(|commit| commit.changes) {
            if let Edit::Put { value, lapses_at, .. } = change.edit {
                self.records.insert(change.key, Some(Versioned { version: 1, value, lapses_at }));
            }
        }
        result
    }

    /// Admits a call, which then never ends. `None` means that it may run.
    fn call(&mut self, seconds: u64, key: Option<&str>) -> Option<Status> {
        self.apply(seconds, |transaction, manifest| {
            let (arguments, idempotency_key) = (serde_json::json!({}), key.map(Into::into));
            let permit =
                manifest.judge(&Caller::new("a"), "t", &arguments, at(seconds)).decision.unwrap();
            let call = Call {
                id: seconds.to_string(),
                trace: TraceId::new([1; 16]),
                tool: "t".into(),
                arguments,
                idempotency_key,
            };
            let redactor = Redactor::new(&keyring(), manifest, &Vault::default(), None);
            match transaction.admit(
                &Job::new(&keyring(), "a", call, permit, "", &redactor),
                Ok(()),
                Duration::ZERO,
            ) {
                Ok(Admission::Run | Admission::RunPast(_) | Admission::Replay(_, Ok(_))) => None,
                Ok(Admission::Wait(refusal, _) | Admission::Replay(_, Err(refusal)))
                | Err(refusal) => Some(refusal.status),
            }
        })
    }
}

#[test]
fn a_rate_slides_and_refusals_use_none_of_it() {
    let mut world = World::new("rate_limit: 2/min");
    let admitted: Vec<_> = (50..200).filter(|second| world.call(*second, None).is_none()).collect();
    assert_eq!(admitted, [50, 51, 110, 111, 170, 171]);
}

#[test]
fn a_daily_cap_returns_at_local_midnight() {
    let (mut world, midnight) = (World::new("daily_cap: 1"), 16 * 3600);
    let answers = [0, midnight - 1, midnight, midnight - 5].map(|second| world.call(second, None));
    assert_eq!(answers, [None, Some(Status::Limited), None, Some(Status::Limited)]);
}

#[test]
fn a_call_that_died_with_its_gateway_has_an_unknown_outcome() {
    let mut world = World::new("");
    let answers = [0, 14, 15, 86_000].map(|second| world.call(second, Some("k")));
    assert_eq!(
        answers,
        [None, Some(Status::Running), Some(Status::OutcomeUnknown), Some(Status::OutcomeUnknown)]
    );
}

#[test]
fn a_token_lasts_five_minutes_and_cannot_be_altered() {
    let mut world = World::new("");
    let key = world.apply(0, |it, manifest| it.new_key(manifest, "a", [2; 32])).unwrap();
    let key = Credential::new(&keyring(), &key);
    let token = world
        .apply(0, |it, manifest| it.issue_token(manifest, &key, &["t".into()].into()))
        .unwrap();
    for (presented, second, works) in [
        (token.clone(), 299, true),
        (token.clone(), 300, false),
        (token.replacen('_', "_AAAA", 1), 0, false),
    ] {
        let credential = Credential::new(&keyring(), &presented);
        assert_eq!(
            world.apply(second, |it, manifest| it.holder(manifest, &credential)).is_ok(),
            works
        );
    }
}

#[test]
fn a_breaker_counts_a_minute_rests_a_minute_and_sends_one_probe() {
    let (mut breaker, second) = (Breaker::default(), Duration::from_secs);
    for failed_at in [0, 20, 40, 60, 80, 81] {
        breaker.finish(second(failed_at), false, true);
        assert!(breaker.check(second(failed_at)).is_ok());
    }
    breaker.finish(second(82), false, true);
    for (rested_at, probe_fails) in [(142, true), (203, false)] {
        assert!(
            breaker.check(second(rested_at - 1)).is_err()
                && breaker.check(second(rested_at)).is_ok()
        );
        assert!(
            breaker.start(second(rested_at), second(10))
                && breaker.check(second(rested_at)).is_err()
        );
        breaker.finish(second(rested_at + 1), true, probe_fails);
    }
    assert!(breaker.check(second(204)).is_ok() && !breaker.start(second(204), second(10)));
}

#[test]
fn a_flood_of_refusals_is_counted_instead_of_recorded() {
    let mut flood = Flood::default();
    assert_eq!((0..700).filter_map(|_| flood.admit(at(1))).count(), 600);
    assert_eq!(flood.admit(at(61)), Some(100));
}

#[test]
fn a_session_lasts_twelve_hours_and_a_key_has_sixteen() {
    let manifest = manifest("approvers: { ann: {} }", "side_effect: readonly");
    let mut world = World { manifest, records: BTreeMap::new() };
    let key = world.apply(0, |it, manifest| it.new_key(manifest, "ann", [1; 32])).unwrap();
    let session = |number| Session::new(Credential::new(&keyring(), &key), [number; 16]);
    for number in 0..17 {
        world.apply(number.into(), |it, manifest| it.sign_in(manifest, &session(number))).unwrap();
    }
    let end = SESSION_LIFETIME.as_secs() + 1;
    let is_open = [(0, 17), (1, end - 1), (1, end), (2, end)].map(|(number, seconds)| {
        world.apply(seconds, |it, manifest| it.signed_in(manifest, &session(number))).is_some()
    });
    assert_eq!(is_open, [false, true, false, true]);
}
