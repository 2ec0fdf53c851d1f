//! All of the stand-in's state, behind one lock, and the means to wait for it to change.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::watch;

use super::card::Directory;
use super::click::Click;
use super::events::Events;
use super::fault::Armed;
use super::message::{Message, Resource, Version};
use super::registration::Registrations;
use super::rest::{Entity, Gate};
use super::socket::Sockets;
use super::{BOT, CHAT, Console, GROUP, OTHER_USER, Options, USER};

pub(crate) struct Shared {
    world: Mutex<World>,
    changed: watch::Sender<()>,
}

impl Shared {
    pub(super) fn new(options: Options) -> Arc<Self> {
        Arc::new(Self { world: Mutex::new(World::new(options)), changed: watch::Sender::new(()) })
    }

    fn lock(&self) -> MutexGuard<'_, World> {
        // A failed test must still be able to print the transcript and shut down.
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&World) -> T) -> T {
        read(&self.lock())
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.send_replace(());
        result
    }

    /// Asks `found` now and after each change, until it answers.
    pub(crate) async fn wait<T>(&self, mut found: impl FnMut(&World) -> Option<T>) -> T {
        let mut changed = self.changed.subscribe();
        loop {
            if let Some(result) = self.read(&mut found) {
                return result;
            }
            changed.changed().await.expect("`self` holds the sender");
        }
    }
}

pub(crate) struct World {
    pub(super) options: Options,
    pub(super) app_secret: String,
    pub(super) started: Instant,
    pub(super) advanced: Duration,
    /// Seeded, so that ids and the order of headers repeat from run to run.
    pub(super) random: fastrand::Rng,
    pub(crate) messages: Vec<Arc<Message>>,
    positions: HashMap<String, usize>,
    /// The position of the message that each change touched, in order.
    pub(crate) changes: Vec<usize>,
    /// For each chat and topic, the creation time and position of what listing it returns.
    pub(super) containers: HashMap<String, BTreeSet<(u64, usize)>>,
    /// Whether each known chat is a group.
    pub(super) chats: HashMap<String, bool>,
    pub(super) people: HashSet<String>,
    pub(crate) resources: HashMap<String, Arc<Resource>>,
    /// The type that each of the bot's own uploads was given.
    pub(super) uploads: HashMap<String, String>,
    /// The position of the message made for each `uuid`.
    pub(super) uuids: HashMap<String, usize>,
    pub(super) entities: HashMap<String, Entity>,
    pub(super) gate: Gate,
    pub(super) console: Console,
    pub(super) registrations: Registrations,
    pub(super) sockets: Sockets,
    pub(super) events: Events,
    pub(super) clicks: Vec<Click>,
    pub(super) faults: Vec<Armed>,
    pub(super) violations: Vec<String>,
}

impl World {
    fn new(options: Options) -> Self {
        Self {
            options,
            app_secret: secret(),
            started: Instant::now(),
            advanced: Duration::ZERO,
            random: fastrand::Rng::with_seed(1),
            messages: Vec::new(),
            positions: HashMap::new(),
            changes: Vec::new(),
            containers: HashMap::new(),
            chats: [(CHAT.into(), false), (GROUP.into(), true)].into(),
            people: [BOT, USER, OTHER_USER].map(String::from).into(),
            resources: HashMap::new(),
            uploads: HashMap::new(),
            uuids: HashMap::new(),
            entities: HashMap::new(),
            gate: Gate::default(),
            console: Console::default(),
            registrations: Registrations::default(),
            sockets: Sockets::default(),
            events: Events::default(),
            clicks: Vec::new(),
            faults: Vec::new(),
            violations: Vec::new(),
        }
    }

    /// The clock of deadlines. Time stamps on the wire come from [`wall_clock_ms`] instead, which
    /// the client shares.
    pub(super) fn now(&self) -> Duration {
        self.advanced + if self.options.real_time { self.started.elapsed() } else { Duration::ZERO }
    }

    pub(super) fn new_id(&mut self, prefix: &str) -> String {
        format!("{prefix}{:032x}", self.random.u128(..))
    }

    pub(crate) fn position(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }

    pub(crate) fn message(&self, id: &str) -> Option<&Arc<Message>> {
        self.position(id).map(|position| &self.messages[position])
    }

    /// Adds `message` to its chat, as a reply to the message at `reply_to` if there is one.
    pub(super) fn add(
        &mut self,
        mut message: Message,
        reply_to: Option<usize>,
        in_topic: bool,
    ) -> usize {
        if let Some(position) = reply_to {
            if in_topic {
                self.start_topic(position);
            }
            let target = &self.messages[position];
            let starts_topic = target.thread.is_some() && !self.is_inside_topic(position);
            let root = target.root.as_ref().filter(|_| !starts_topic).unwrap_or(&target.id);
            message.parent = Some(if target.thread.is_some() { root } else { &target.id }.clone());
            message.root = Some(root.clone());
            message.thread = target.thread.clone();
            message.chat = target.chat.clone();
        }
        message.born = self.now();
        message.update_time = message.create_time;
        let position = self.messages.len();
        let container = message.thread.as_ref().unwrap_or(&message.chat).clone();
        self.containers.entry(container).or_default().insert((message.create_time, position));
        self.positions.insert(message.id.clone(), position);
        self.messages.push(Arc::new(message));
        self.changes.push(position);
        position
    }

    /// Whether the message is a reply in a topic, which listing its chat leaves out.
    pub(crate) fn is_inside_topic(&self, position: usize) -> bool {
        let message = &self.messages[position];
        let listed = self.containers.get(&message.chat);
        !listed.is_some_and(|listed| listed.contains(&(message.create_time, position)))
    }

    pub(super) fn start_topic(&mut self, root: usize) {
        if self.messages[root].thread.is_none() {
            let thread = self.new_id("omt_");
            self.containers
                .insert(thread.clone(), [(self.messages[root].create_time, root)].into());
            self.edit(root).thread = Some(thread);
        }
    }

    pub(super) fn edit(&mut self, position: usize) -> &mut Message {
        self.changes.push(position);
        Arc::make_mut(&mut self.messages[position])
    }

    pub(super) fn replace_content(&mut self, position: usize, content: String) {
        let message = self.edit(position);
        message.versions.push(Version::new(content));
        message.update_time = wall_clock_ms();
    }

    pub(super) fn keep(&mut self, key: String, name: String, bytes: Vec<u8>) -> Arc<Resource> {
        let resource = Arc::new(Resource { key: key.clone(), name, bytes });
        self.resources.insert(key, resource.clone());
        resource
    }
}

impl Directory for World {
    fn has_image(&self, key: &str) -> bool {
        self.uploads.get(key).is_some_and(|kind| kind == "image")
    }

    fn has_person(&self, id: &str) -> bool {
        self.people.contains(id)
    }
}

pub(super) fn wall_clock_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

/// 32 hex digits that nobody can guess.
pub(crate) fn secret() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    format!("{:032x}", u128::from_le_bytes(bytes))
}
