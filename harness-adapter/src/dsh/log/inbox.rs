//! dsh's own queue. The log records changes to it by position, so only a copy of the queue can
//! tell which message a change took out.

use larkrein_core::PromptId;
use larkrein_core::ports::SessionEvent;
use serde_json::Value;

use crate::json::{items, string};

/// The two lists of the queue, in the order in which a turn takes from them.
pub(super) const LISTS: [&str; 2] = ["next-step", "next-turn"];
pub(super) const NEXT_STEP: usize = 0;

/// A message for the model, from a person or from dsh itself.
#[derive(Clone, Default)]
pub(super) struct Message {
    id: String,
    pub(super) origin: Origin,
    /// Kept only for a person's.
    pub(super) content: Value,
}

#[derive(Clone, Default)]
pub(super) enum Origin {
    Person(PromptId),
    /// A subagent or job, by name if dsh gives one.
    Background(Option<String>),
    #[default]
    Other,
}

impl Message {
    pub(super) fn read(message: &Value) -> Self {
        let (id, source) = (string(&message["id"]), &message["source"]);
        let mut content = Value::Null;
        let origin = match (string(&source["kind"]), string(&source["plugin"])) {
            ("user", _) => {
                content = message["content"].clone();
                Origin::Person(source["rpcId"].as_str().unwrap_or(id).into())
            }
            ("subagent-settled", _) => {
                Origin::Background(source["senderSessionId"].as_str().map(Into::into))
            }
            ("tool-jobs", _) | ("plugin", "tool-jobs") => Origin::Background(
                super::tools::job_named_in(string(&message["content"][0]["text"])),
            ),
            _ => Origin::Other,
        };
        Self { id: id.into(), origin, content }
    }

    fn prompt(&self) -> Option<&PromptId> {
        match &self.origin {
            Origin::Person(prompt) => Some(prompt),
            Origin::Background(_) | Origin::Other => None,
        }
    }
}

pub(super) struct Splice {
    /// An index into [`LISTS`].
    pub(super) list: usize,
    pub(super) start: usize,
    pub(super) removed: usize,
    pub(super) inserted: Vec<Message>,
    /// Whether what it removes is thrown out, and not taken up by the turn.
    pub(super) discards: bool,
}

impl Splice {
    pub(super) fn read(data: &Value) -> Option<Self> {
        let number = |key| data[key].as_u64().and_then(|number| number.try_into().ok());
        Some(Self {
            list: LISTS.iter().position(|list| data["target"] == *list)?,
            start: number("start")?,
            removed: number("removedCount").unwrap_or(0),
            inserted: items(&data["inserted"]).iter().map(Message::read).collect(),
            discards: data["outcome"] == "canceled",
        })
    }
}

/// A person's prompt that waits in the queue.
pub(in crate::dsh) struct Waiting<'a> {
    pub(in crate::dsh) prompt: &'a PromptId,
    /// dsh's id for the message.
    pub(in crate::dsh) item: &'a str,
    pub(in crate::dsh) steers: bool,
    pub(in crate::dsh) content: &'a Value,
}

#[derive(Default)]
pub(super) struct Inbox {
    pub(super) lists: [Vec<Message>; 2],
    /// Just thrown out. An edit, a move to the other list and our own restart of the queue all
    /// begin that way, so a prompt counts as dropped only if it is not put back next.
    pub(super) removed: Vec<PromptId>,
}

impl Inbox {
    /// Applies `splice`, and returns the messages that the turn took up.
    pub(super) fn splice(&mut self, splice: Splice, out: &mut Vec<SessionEvent>) -> Vec<Message> {
        let arrivals: Vec<_> =
            splice.inserted.iter().filter_map(Message::prompt).cloned().collect();
        let list = &mut self.lists[splice.list];
        let start = splice.start.min(list.len());
        let end = start.saturating_add(splice.removed).min(list.len());
        let mut taken: Vec<_> = list.splice(start..end, splice.inserted).collect();

        let mut discarded = Vec::new();
        if splice.discards {
            discarded.extend(taken.drain(..).filter_map(|message| message.prompt().cloned()));
        }
        let is_new =
            |prompt: &&PromptId| !self.removed.contains(prompt) && !discarded.contains(prompt);
        let queued: Vec<_> = arrivals.iter().filter(is_new).cloned().collect();
        self.removed.retain(|prompt| !arrivals.contains(prompt));
        discarded.retain(|prompt| !arrivals.contains(prompt));
        self.drop_removed(out);
        self.removed = discarded;
        out.extend(queued.into_iter().map(SessionEvent::Queued));
        taken
    }

    pub(super) fn drop_removed(&mut self, out: &mut Vec<SessionEvent>) {
        out.extend(self.removed.drain(..).map(SessionEvent::Dropped));
    }

    pub(super) fn waiting(&self) -> impl Iterator<Item = Waiting<'_>> {
        self.lists.iter().enumerate().flat_map(|(list, messages)| {
            messages.iter().filter_map(move |message| {
                Some(Waiting {
                    prompt: message.prompt()?,
                    item: &message.id,
                    steers: list == NEXT_STEP,
                    content: &message.content,
                })
            })
        })
    }
}
