//! Feishu as the port describes it: an hour's memory of each `uuid`, a history, and faults.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use larkrein_core::markdown::encoded_len;
use larkrein_core::ports::*;
use larkrein_core::{Blob, Body, MediaKey, MessageId, SendKey, StreamId, Timestamp, UserId};
use larkrein_sim::feishu::{card_text, check_card, live_tags};
use serde_json::Value;

/// 24 KiB, less what a request holds besides its content.
const CONTENT_LIMIT_BYTES: usize = 24 * 1024 - 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Api {
    Send,
    Update,
    List,
    Fetch,
    Upload,
    Buzz,
    Stream,
}

#[derive(Clone, Debug)]
pub(crate) enum Fault {
    Refuse(ChatError),
    /// The call is applied and its answer is lost.
    Unanswered,
}

#[derive(Clone, Debug)]
pub(crate) struct Sent {
    pub(crate) id: MessageId,
    pub(crate) outgoing: Outgoing,
    pub(crate) at: Timestamp,
    /// Oldest first, with when each appeared.
    pub(crate) versions: Vec<(Timestamp, Content)>,
}

#[derive(Default)]
pub(crate) struct State {
    /// Feishu's own clock.
    pub(crate) now: Timestamp,
    pub(crate) sent: Vec<Sent>,
    pub(crate) written: Vec<Incoming>,
    pub(crate) quotable: BTreeMap<MessageId, Vec<Quoted>>,
    pub(crate) media: BTreeMap<MediaKey, (String, Blob)>,
    pub(crate) faults: VecDeque<(Api, Fault)>,
    /// Fails every call.
    pub(crate) outage: Option<ChatError>,
    /// Content that holds one of these is refused.
    pub(crate) refused_words: Vec<(&'static str, ChatError)>,
    pub(crate) recalled: Vec<MessageId>,
    pub(crate) calls: Vec<Api>,
    pub(crate) buzzed: Vec<(MessageId, UserId)>,
    pub(crate) stream_writes: Vec<StreamWrite>,
    /// Skips the card checker, which is most of a schedule's cost.
    pub(crate) lenient: bool,
    attempts: BTreeMap<SendKey, Outgoing>,
    streams: BTreeMap<StreamId, (Body, u32)>,
}

#[derive(Default)]
pub(crate) struct FakeChat(Mutex<State>);

fn walk<'a>(value: &'a Value, visit: &mut impl FnMut(&'a Value)) {
    visit(value);
    match value {
        Value::Array(items) => items.iter().for_each(|item| walk(item, visit)),
        Value::Object(members) => members.values().for_each(|member| walk(member, visit)),
        _ => {}
    }
}

/// The label and action of each button.
pub(crate) fn buttons(content: &Content) -> Vec<(String, String)> {
    let Content::Card(json) = content else { return Vec::new() };
    let (card, mut found) = (serde_json::from_str(json).unwrap(), Vec::new());
    walk(&card, &mut |node| {
        if node["tag"] == "button" {
            let action = node["behaviors"][0]["value"]["a"].as_str().unwrap_or_default();
            found.push((node["text"]["content"].as_str().unwrap().to_owned(), action.to_owned()));
        }
    });
    found
}

pub(crate) fn title(content: &Content) -> String {
    let Content::Card(json) = content else { return String::new() };
    let card: Value = serde_json::from_str(json).unwrap();
    card["header"]["title"]["content"].as_str().unwrap_or_default().to_owned()
}

impl Sent {
    pub(crate) fn content(&self) -> &Content {
        &self.versions.last().unwrap().1
    }

    pub(crate) fn raw(&self) -> &str {
        match self.content() {
            Content::Card(text) | Content::Text(text) => text,
            Content::Media(_, key) => key.as_str(),
            Content::Stream(id) => id.as_str(),
        }
    }

    pub(crate) fn text(&self) -> String {
        if let Content::Card(json) = self.content() {
            card_text(json)
        } else {
            self.raw().to_owned()
        }
    }

    pub(crate) fn title(&self) -> String {
        title(self.content())
    }
}

impl State {
    fn check(&self, content: &Content) -> Result<(), ChatError> {
        let (Content::Card(text) | Content::Text(text)) = content else { return Ok(()) };
        if !self.lenient {
            let size = match content {
                Content::Card(json) => {
                    check_card(json).unwrap_or_else(|error| panic!("{error:?} in {}", &**json));
                    assert_eq!(live_tags(json), Vec::<&str>::new(), "text became markup");
                    serde_json::to_string(&**json).unwrap().len()
                }
                _ => encoded_len(text),
            };
            assert!(size <= CONTENT_LIMIT_BYTES, "a request of {size} bytes");
        }
        let refusal = self.refused_words.iter().find(|(word, _)| text.contains(word));
        refusal.map_or(Ok(()), |(_, error)| Err(error.clone()))
    }

    fn call<T>(
        &mut self,
        api: Api,
        apply: impl FnOnce(&mut Self) -> Result<T, ChatError>,
    ) -> Result<T, ChatError> {
        self.calls.push(api);
        self.outage.clone().map_or(Ok(()), Err)?;
        let position = self.faults.iter().position(|(hit, _)| *hit == api);
        match position.and_then(|position| self.faults.remove(position)) {
            Some((_, Fault::Refuse(error))) => Err(error),
            Some((_, Fault::Unanswered)) => apply(self).and(Err(ChatError::Ambiguous)),
            None => apply(self),
        }
    }

    pub(crate) fn replace(&mut self, message: &MessageId, card: Body) -> Result<(), ChatError> {
        let content = Content::Card(card);
        self.check(&content)?;
        let sent = self.sent.iter_mut().find(|sent| sent.id == *message).unwrap();
        assert!(matches!(sent.content(), Content::Card(_)), "only cards can be updated");
        sent.versions.push((self.now, content));
        Ok(())
    }
}

impl FakeChat {
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.try_lock().unwrap()
    }
}

#[async_trait]
impl Chat for FakeChat {
    async fn listen(&self, _: Arc<dyn Inlet>) -> LoginRefused {
        unreachable!("the world hands events to the core itself")
    }

    async fn send(&self, message: &Outgoing) -> Result<MessageId, ChatError> {
        let mut state = self.state();
        assert!(message.key.as_str().len() == 32 && hex::decode(message.key.as_str()).is_ok());
        let first = state.attempts.entry(message.key.clone()).or_insert_with(|| message.clone());
        assert_eq!(first, message, "one uuid was used for two different sends");
        state.call(Api::Send, |state| {
            let remembered = |sent: &&Sent| {
                sent.outgoing.key == message.key
                    && state.now.since(sent.at) < Duration::from_secs(3600)
            };
            if message.reply_to.as_ref().is_some_and(|parent| state.recalled.contains(parent)) {
                return Err(ChatError::TargetGone(230_011));
            }
            if let Some(first) = state.sent.iter().find(remembered) {
                return Ok(first.id.clone());
            }
            let content = match &message.content {
                Content::Stream(id) => Content::Card(state.streams[id].0.clone()),
                other => other.clone(),
            };
            state.check(&content)?;
            let id = MessageId::from(format!("om_bot{}", state.sent.len()));
            state.sent.push(Sent {
                id: id.clone(),
                outgoing: message.clone(),
                at: state.now,
                versions: vec![(state.now, content)],
            });
            Ok(id)
        })
    }

    async fn find(
        &self,
        message: &Outgoing,
        since: Timestamp,
    ) -> Result<Option<MessageId>, ChatError> {
        self.state().call(Api::List, |state| {
            let same = |sent: &&Sent| match &message.content {
                Content::Card(_) => sent.raw().contains(&message.key.mark()),
                other => {
                    let same_parent =
                        message.place.topic.is_some() || sent.outgoing.reply_to == message.reply_to;
                    same_parent && sent.outgoing.content == *other
                }
            };
            let there = state
                .sent
                .iter()
                .filter(|sent| sent.at >= since && sent.outgoing.place == message.place);
            Ok(there.into_iter().find(same).map(|sent| sent.id.clone()))
        })
    }

    async fn update(&self, message: &MessageId, card: &Body) -> Result<(), ChatError> {
        self.state().call(Api::Update, |state| state.replace(message, card.clone()))
    }

    async fn history(
        &self,
        place: &Place,
        since: Timestamp,
        page: Option<&str>,
    ) -> Result<History, ChatError> {
        self.state().call(Api::List, |state| {
            let listed = |one: &&Incoming| one.place == *place && one.sent_at >= since;
            let mut all: Vec<_> = state
                .written
                .iter()
                .filter(listed)
                .map(|one| Incoming { in_group: None, ..one.clone() })
                .collect();
            all.sort_by_key(|one| one.sent_at);
            let start: usize = page.map_or(0, |page| page.parse().unwrap());
            let next = (all.len() > start + 5).then(|| (start + 5).to_string());
            let page = all.into_iter().skip(start).take(5);
            let (gone, messages): (Vec<_>, _) =
                page.partition(|one| state.recalled.contains(&one.id));
            Ok(History { messages, recalled: gone.into_iter().map(|one| one.id).collect(), next })
        })
    }

    async fn fetch(&self, message: &MessageId) -> Result<Vec<Quoted>, ChatError> {
        self.state().call(Api::Fetch, |state| {
            state.quotable.get(message).cloned().ok_or(ChatError::TargetGone(230_110))
        })
    }

    async fn download(
        &self,
        _: &MessageId,
        attachment: &Attachment,
        limit_bytes: usize,
    ) -> Result<Blob, ChatError> {
        self.state().call(Api::Fetch, |state| {
            let (_, bytes) =
                state.media.get(&attachment.key).ok_or(ChatError::Permanent(234_003))?;
            if bytes.len() > limit_bytes { Err(ChatError::TooLarge) } else { Ok(bytes.clone()) }
        })
    }

    async fn upload(
        &self,
        kind: MediaKind,
        name: &str,
        bytes: Blob,
    ) -> Result<MediaKey, ChatError> {
        self.state().call(Api::Upload, |state| {
            let prefix = if kind == MediaKind::Image { "img" } else { "file" };
            let key = MediaKey::from(format!("{prefix}_v3_{}", state.media.len()));
            state.media.insert(key.clone(), (name.to_owned(), bytes));
            Ok(key)
        })
    }

    async fn buzz(&self, message: &MessageId, user: &UserId) -> Result<(), ChatError> {
        self.state().call(Api::Buzz, |state| {
            state.buzzed.push((message.clone(), user.clone()));
            Ok(())
        })
    }

    async fn open_stream(&self, card: &Body) -> Result<StreamId, ChatError> {
        self.state().call(Api::Stream, |state| {
            let id = StreamId::from(format!("card{}", state.streams.len()));
            state.streams.insert(id.clone(), (card.clone(), 0));
            Ok(id)
        })
    }

    async fn write_stream(
        &self,
        stream: &StreamId,
        sequence: u32,
        write: &StreamWrite,
    ) -> Result<(), ChatError> {
        self.state().call(Api::Stream, |state| {
            let last = &mut state.streams.get_mut(stream).unwrap().1;
            assert!(sequence > std::mem::replace(last, sequence), "the sequence must rise");
            state.stream_writes.push(write.clone());
            let holder = state
                .sent
                .iter()
                .find(|sent| sent.outgoing.content == Content::Stream(stream.clone()));
            match write {
                StreamWrite::Card(card) => state.replace(&holder.unwrap().id.clone(), card.clone()),
                StreamWrite::Text { .. } | StreamWrite::Close { .. } => Ok(()),
            }
        })
    }
}
