//! Calls to the ports as data, and the one place that maps them onto the ports' methods.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::{DeliveryId, RequestNo, SessionNo, TaskId};
use crate::ports::{
    AgentCommand, Attachment, Catalogue, Change, Chat, ChatCommand, ChatError, FileError, Follow,
    Harness, HarnessError, History, Invocation, MediaKind, ModelChoice, Outgoing, Place, Prompt,
    Quoted, Response, Restored, SessionInfo, SessionRef, SnapshotError, Span, StreamWrite,
    WorkspaceFile, Workspaces,
};
use crate::{
    AgentName, Blob, Body, ChatId, MediaKey, MessageId, PromptId, RequestId, SessionId, SnapshotId,
    StreamId, Timestamp, UserId,
};

/// The adapters that calls go to.
#[derive(Clone)]
pub struct Ports {
    /// The chat service.
    pub chat: Arc<dyn Chat>,
    /// One for each agent in the settings.
    pub agents: BTreeMap<AgentName, Arc<dyn Harness>>,
    /// The file system.
    pub workspaces: Arc<dyn Workspaces>,
    /// One for each command in the settings.
    pub commands: BTreeMap<String, Arc<dyn ChatCommand>>,
}

impl Ports {
    /// Adapters with no agent or command yet.
    pub fn new(chat: Arc<dyn Chat>, workspaces: Arc<dyn Workspaces>) -> Self {
        Self { chat, workspaces, agents: BTreeMap::new(), commands: BTreeMap::new() }
    }

    /// Adds the adapter for the agent of this name in the settings.
    #[must_use]
    pub fn with_agent(mut self, name: impl Into<AgentName>, agent: Arc<dyn Harness>) -> Self {
        self.agents.insert(name.into(), agent);
        self
    }
}

/// One call to one port.
#[derive(Debug)]
pub struct Call {
    pub(crate) waiter: Waiter,
    pub(crate) op: Op,
}

/// What a [`Call`] returned.
#[derive(Debug)]
pub struct Reply {
    pub(crate) waiter: Waiter,
    pub(crate) returned: Returned,
}

/// Who made a call, and so who gets its reply.
#[derive(Clone, Debug)]
pub(crate) enum Waiter {
    Nobody,
    Lane(ChatId),
    Edit(DeliveryId),
    Respond(RequestNo),
    Buzz(DeliveryId),
    Create(SessionNo),
    Follow(SessionNo),
    Unfollow(SessionNo),
    Configure(SessionNo),
    Cancel(SessionNo),
    Prepare(TaskId),
    Prompt(TaskId),
    Review(TaskId),
    Order(Place),
    CatchUp(Place),
}

#[derive(Debug)]
pub(crate) enum Op {
    Chat(ChatOp),
    Agent(AgentName, AgentOp),
    Command(String, Invocation),
    Locate(Body, Vec<PathBuf>),
    File(PathBuf, FileOp),
}

#[derive(Debug)]
pub(crate) enum ChatOp {
    Send(Outgoing),
    Find(Outgoing, Timestamp),
    Update(MessageId, Body),
    History(Place, Timestamp, Option<String>),
    Fetch(MessageId),
    Download(MessageId, Attachment, usize),
    Upload(MediaKind, Body, Blob),
    Buzz(MessageId, UserId),
    OpenStream(Body),
    WriteStream(StreamId, u32, StreamWrite),
}

#[derive(Debug)]
pub(crate) enum AgentOp {
    Create(PathBuf),
    Follow(SessionRef, Follow),
    Unfollow(SessionId),
    Prompt(SessionRef, Prompt),
    Cancel(SessionId),
    Respond(SessionId, RequestId, Response),
    Sessions,
    Withdraw(SessionId, PromptId),
    Unpark(SessionId),
    Models(SessionRef),
    SelectModel(SessionRef, ModelChoice),
    Commands(SessionRef),
    Command(SessionRef, Body),
}

#[derive(Debug)]
pub(crate) enum FileOp {
    Read(Body, usize),
    Save { folder: String, name: Body, bytes: Blob },
    Snapshot,
    Changes(Span),
    Diff(Span, usize),
    Restore(Span),
}

pub(crate) type Returned = Result<Value, Fault>;

#[derive(Debug)]
pub(crate) enum Value {
    Nothing,
    Sent(MessageId),
    Found(Option<MessageId>),
    History(History),
    Quoted(Vec<Quoted>),
    Bytes(Blob),
    Uploaded(MediaKey),
    Stream(StreamId),
    Created(SessionId),
    Sessions(AgentName, Vec<SessionInfo>),
    Models(Catalogue),
    Commands(Vec<AgentCommand>),
    Text(Body),
    Folders(Vec<PathBuf>),
    File(WorkspaceFile),
    Saved(PathBuf),
    Snapshot(SnapshotId),
    Changes(Vec<Change>),
    Restored(Restored),
}

#[derive(Debug)]
pub(crate) enum Fault {
    Chat(ChatError),
    Agent(AgentName, HarnessError),
    File(FileError),
    Snapshot(SnapshotError),
}

impl Call {
    /// Makes the call. Feed the reply back as [`Input::Reply`](super::Input::Reply).
    pub async fn perform(self, ports: &Ports) -> Reply {
        let returned = match self.op {
            Op::Chat(op) => op.perform(&*ports.chat).await.map_err(Fault::Chat),
            Op::Agent(name, op) => {
                let agent = ports
                    .agents
                    .get(&name)
                    .expect("the core calls only the agents in its settings");
                op.perform(&name, &**agent).await.map_err(|error| Fault::Agent(name, error))
            }
            Op::Command(name, invocation) => {
                let command = ports.commands.get(&name);
                let command = command.expect("the core calls only the commands in its settings");
                Ok(command.run(invocation).await.map_or(Value::Nothing, Value::Text))
            }
            Op::Locate(typed, roots) => {
                Ok(Value::Folders(ports.workspaces.locate(&typed, &roots).await))
            }
            Op::File(workspace, op) => op.perform(&workspace, &*ports.workspaces).await,
        };
        Reply { waiter: self.waiter, returned }
    }
}

fn nothing((): ()) -> Value {
    Value::Nothing
}

impl ChatOp {
    async fn perform(self, chat: &dyn Chat) -> Result<Value, ChatError> {
        match self {
            Self::Send(message) => chat.send(&message).await.map(Value::Sent),
            Self::Find(message, since) => chat.find(&message, since).await.map(Value::Found),
            Self::Update(message, card) => chat.update(&message, &card).await.map(nothing),
            Self::History(place, since, page) => {
                chat.history(&place, since, page.as_deref()).await.map(Value::History)
            }
            Self::Fetch(message) => chat.fetch(&message).await.map(Value::Quoted),
            Self::Download(message, file, limit) => {
                chat.download(&message, &file, limit).await.map(Value::Bytes)
            }
            Self::Upload(kind, name, bytes) => {
                chat.upload(kind, &name, bytes).await.map(Value::Uploaded)
            }
            Self::Buzz(message, user) => chat.buzz(&message, &user).await.map(nothing),
            Self::OpenStream(card) => chat.open_stream(&card).await.map(Value::Stream),
            Self::WriteStream(id, sequence, write) => {
                chat.write_stream(&id, sequence, &write).await.map(nothing)
            }
        }
    }
}

impl AgentOp {
    async fn perform(self, name: &AgentName, agent: &dyn Harness) -> Result<Value, HarnessError> {
        match self {
            Self::Create(workspace) => agent.create(&workspace).await.map(Value::Created),
            Self::Follow(session, follow) => agent.follow(&session, follow).await.map(nothing),
            Self::Unfollow(session) => {
                agent.unfollow(&session).await;
                Ok(Value::Nothing)
            }
            Self::Prompt(session, prompt) => agent.prompt(&session, &prompt).await.map(nothing),
            Self::Cancel(session) => agent.cancel(&session).await.map(nothing),
            Self::Respond(session, id, response) => {
                agent.respond(&session, &id, &response).await.map(nothing)
            }
            Self::Sessions => {
                agent.sessions().await.map(|sessions| Value::Sessions(name.clone(), sessions))
            }
            Self::Withdraw(session, prompt) => agent.withdraw(&session, &prompt).await.map(nothing),
            Self::Unpark(session) => agent.unpark(&session).await.map(nothing),
            Self::Models(session) => agent.models(&session).await.map(Value::Models),
            Self::SelectModel(session, choice) => {
                agent.select_model(&session, &choice).await.map(nothing)
            }
            Self::Commands(session) => agent.commands(&session).await.map(Value::Commands),
            Self::Command(session, line) => agent.command(&session, &line).await.map(Value::Text),
        }
    }
}

impl FileOp {
    async fn perform(self, workspace: &std::path::Path, files: &dyn Workspaces) -> Returned {
        match self {
            Self::Read(typed, limit) => {
                files.read(workspace, &typed, limit).await.map(Value::File).map_err(Fault::File)
            }
            Self::Save { folder, name, bytes } => files
                .save(workspace, &folder, &name, bytes)
                .await
                .map(Value::Saved)
                .map_err(Fault::File),
            Self::Snapshot => {
                files.snapshot(workspace).await.map(Value::Snapshot).map_err(Fault::Snapshot)
            }
            Self::Changes(span) => {
                files.changes(workspace, &span).await.map(Value::Changes).map_err(Fault::Snapshot)
            }
            Self::Diff(span, limit) => {
                files.diff(workspace, &span, limit).await.map(Value::Text).map_err(Fault::Snapshot)
            }
            Self::Restore(span) => {
                files.restore(workspace, &span).await.map(Value::Restored).map_err(Fault::Snapshot)
            }
        }
    }
}
