//! Starting the stand-in, acting in it and reading its state. Waiting is in `wait`.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;

#[cfg(feature = "tls")]
use super::net::Tls;
use super::net::{Background, Port};
use super::wait::patiently;
use super::world::{Shared, World};
use super::{APP_ID, Call, CallKind, Fault, Injected, Message, Options, Say, Tap, Tapped};
use super::{events, rest, socket};

/// A running stand-in, with its REST calls and its socket on two loopback ports. It serves from a
/// thread of its own until it is dropped.
///
/// Being made for tests, its methods panic when asked for the impossible, such as a tap on a
/// button that is not there, and when a wait has lasted two minutes.
pub struct Feishu {
    pub(crate) shared: Arc<Shared>,
    base_url: String,
    app_secret: String,
    /// The ports for REST calls and for the socket.
    ports: [u16; 2],
    server: Mutex<Option<Background>>,
    #[cfg(feature = "tls")]
    tls: Option<Tls>,
}

impl Feishu {
    /// Starts one with the default options.
    pub fn start() -> Self {
        Self::with(Options::default()).expect("the stand-in starts")
    }

    /// Starts one.
    ///
    /// # Errors
    /// If the system has no port or thread to give.
    pub fn with(options: Options) -> io::Result<Self> {
        let ports = [Port::bind(0)?, Port::bind(0)?];
        let [rest_port, socket_port] = ports.each_ref().map(|port| port.address.port());
        let host = options.host.clone();
        #[cfg(feature = "tls")]
        let tls = options.tls.then(|| Tls::new(&host)).transpose().map_err(io::Error::other)?;
        #[cfg(feature = "tls")]
        let secure = if options.tls { "s" } else { "" };
        #[cfg(not(feature = "tls"))]
        let secure = "";
        let shared = Shared::new(options);
        shared.change(|world| world.sockets.origin = format!("ws{secure}://{host}:{socket_port}"));
        let feishu = Self {
            base_url: format!("http{secure}://{host}:{rest_port}"),
            app_secret: shared.read(|world| world.app_secret.clone()),
            shared,
            ports: [rest_port, socket_port],
            server: Mutex::default(),
            #[cfg(feature = "tls")]
            tls,
        };
        feishu.serve(ports)?;
        Ok(feishu)
    }

    fn serve(&self, [rest_port, socket_port]: [Port; 2]) -> io::Result<()> {
        let rest = self.serving(rest_port, rest::router(self.shared.clone()));
        let socket = self.serving(socket_port, socket::router(self.shared.clone()));
        let shared = self.shared.clone();
        let server = Background::spawn(async move {
            if shared.read(|world| world.options.real_time) {
                tokio::spawn(events::keep_time(shared));
            }
            tokio::try_join!(rest, socket)
        })?;
        *self.server.lock().expect("no holder panics") = Some(server);
        Ok(())
    }

    fn serving(&self, port: Port, router: Router) -> impl Future<Output = io::Result<()>> + use<> {
        #[cfg(feature = "tls")]
        let tls = self.tls.clone();
        async move {
            #[cfg(feature = "tls")]
            if let Some(tls) = tls {
                return tls.serve(port, router).await;
            }
            port.serve(router).await
        }
    }

    /// What a client uses in place of `https://open.feishu.cn`.
    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// The app's id.
    pub fn app_id(&self) -> &'static str {
        APP_ID
    }

    /// The app's secret, which is new for each stand-in.
    pub fn app_secret(&self) -> &str {
        &self.app_secret
    }

    /// The certificate that a client must trust, if [`Options::tls`] is on.
    #[cfg(feature = "tls")]
    pub fn ca_pem(&self) -> Option<&str> {
        self.tls.as_ref().map(|tls| tls.ca_pem.as_str())
    }

    /// Writes a message and returns its id, which also names its event. With no client connected
    /// the event waits for its next turn on the timetable: connecting does not flush it.
    pub fn say(&self, message: impl Into<Say>) -> String {
        let say = message.into();
        self.shared.change(|world| world.say(say)).expect("the message replied to exists")
    }

    /// Takes a message back, and returns the name of the recall event.
    pub fn recall(&self, message: &str) -> String {
        self.shared.change(|world| world.recall(message)).expect("the message to recall exists")
    }

    /// Delivers any payload as an event, and returns the event's name.
    pub fn push_event(&self, payload: &str) -> String {
        self.shared.change(|world| {
            let name = world.new_id("event_");
            world.record_payload(&name, payload.into(), None);
            world.deliver(&name);
            name
        })
    }

    /// Delivers an event again under a new `event_id`, even if it was acknowledged.
    pub fn redeliver(&self, event: &str) {
        assert!(self.shared.read(|world| world.events.has(event)), "there is no event {event}");
        self.shared.change(|world| world.deliver(event));
    }

    /// Delivers at once, oldest first, each event that has no good ACK. Returns how many.
    pub fn redeliver_unacknowledged(&self) -> usize {
        self.shared.change(World::redeliver_unacknowledged)
    }

    /// Presses a button and returns the outcome. The button is taken from `card` as given, so an
    /// old copy of the message makes a late or second tap. The callback goes out before this
    /// returns its future.
    pub fn tap<T: Into<Tap>>(
        &self,
        card: &Message,
        tap: T,
    ) -> impl Future<Output = Tapped> + use<T> {
        let tap = tap.into();
        let action = tap.action(card).unwrap_or_else(|why| panic!("{why} on:\n{}", card.text()));
        let shared = self.shared.clone();
        let position = shared.read(|world| world.position(&card.id)).expect("the card is ours");
        let tapped = shared.change(|world| world.click(position, &tap.user, action, tap.on_copy));
        async move { patiently(&shared, "a tap's answer", tapped).await.expect("a click ends") }
    }

    /// Moves the clock of deadlines: the 3 s for an ACK, redelivery (after 15 s, 5 min, 1 h and
    /// 6 h), rate limits, and the lives of tokens, uuids, streams and cards. The time stamps of
    /// messages stay on the wall clock, which the client shares.
    pub fn advance(&self, time: Duration) {
        self.shared.change(|world| {
            world.advanced += time;
            world.run_due();
        });
    }

    /// Puts a fault in force.
    pub fn inject(&self, fault: Fault) -> Injected {
        Injected::new(self.shared.clone(), fault)
    }

    /// Ends every fault, and releases the calls they hold.
    pub fn clear_faults(&self) {
        self.shared.change(|world| world.faults.iter_mut().for_each(|fault| fault.cleared = true));
    }

    /// Closes every socket, without a close frame.
    pub fn drop_sockets(&self) {
        self.shared.change(|world| world.disconnect_all(false));
    }

    /// Leaves every socket open but dead: nothing is sent or answered on it again, and it no
    /// longer counts as connected.
    pub fn silence_sockets(&self) {
        self.shared.change(|world| world.disconnect_all(true));
    }

    /// Closes every connection and both ports, so that connecting fails. People can still write.
    pub fn go_offline(&self) {
        self.server.lock().expect("no holder panics").take();
        self.drop_sockets();
    }

    /// Listens on the same ports again after [`go_offline`](Self::go_offline).
    pub fn come_online(&self) {
        let ports = self.ports.map(|port| Port::bind(port).expect("the port is still free"));
        self.serve(ports).expect("a thread can be started");
    }

    /// Makes every token issued so far invalid.
    pub fn revoke_tokens(&self) {
        self.shared.change(|world| world.gate.tokens.clear());
    }

    /// Grants or withdraws a scope, such as `im:message.group_msg`. All start granted.
    pub fn set_scope(&self, scope: &str, granted: bool) {
        self.shared.change(|World { gate, .. }| match granted {
            true => gate.revoked_scopes.remove(scope),
            false => gate.revoked_scopes.insert(scope.into()),
        });
    }

    /// Leaves this many calls in the month's allowance; `None`, as at the start, lifts the limit.
    pub fn set_allowance(&self, calls_left: Option<usize>) {
        self.shared.change(|world| world.gate.allowance = calls_left);
    }

    /// Turns on or off the tenant's check that refuses messages with an e-mail address (230028).
    pub fn set_content_audit(&self, on: bool) {
        self.shared.change(|world| world.gate.content_audit = on);
    }

    /// The message with this id, as it is now.
    pub fn message(&self, id: &str) -> Arc<Message> {
        let message = self.shared.read(|world| world.message(id).cloned());
        message.unwrap_or_else(|| panic!("there is no message {id}"))
    }

    /// Everybody's messages in all chats, in the order they were made.
    pub fn messages(&self) -> Vec<Arc<Message>> {
        self.shared.read(|world| world.messages.clone())
    }

    /// The bot's messages in all chats, in the order they were made.
    pub fn sent(&self) -> Vec<Arc<Message>> {
        self.messages().into_iter().filter(|message| message.from_bot()).collect()
    }

    /// Every message as text, for snapshots and failure reports.
    pub fn transcript(&self) -> String {
        super::wait::transcript(&self.messages())
    }

    /// Every call received, in order, refused ones included.
    pub fn calls(&self) -> Vec<Call> {
        self.shared.read(|world| world.gate.calls.clone())
    }

    /// How many calls of this kind were received.
    pub fn count(&self, kind: CallKind) -> usize {
        self.shared.read(|world| world.gate.calls.iter().filter(|call| call.kind == kind).count())
    }

    /// How many calls that [spend allowance](CallKind::spends_allowance) were received.
    pub fn spent(&self) -> usize {
        self.shared.read(|world| world.gate.spent)
    }

    /// How many sockets are connected now.
    pub fn connections(&self) -> usize {
        self.shared.read(|world| world.sockets.open.len())
    }

    /// How many sockets have ever connected.
    pub fn connections_made(&self) -> usize {
        self.shared.read(|world| world.sockets.made)
    }

    /// How many ping frames have been answered, on all sockets together.
    pub fn pings(&self) -> usize {
        self.shared.read(|world| world.sockets.pings)
    }

    /// The app's secret, the valid tokens and every ticket: what a client must keep to itself.
    pub fn credentials(&self) -> Vec<String> {
        self.shared.read(|world| {
            let tokens = world.gate.tokens.iter().map(|(token, _)| token);
            tokens.chain(world.sockets.tickets.keys()).chain([&world.app_secret]).cloned().collect()
        })
    }

    /// How many delivered events have no good ACK.
    pub fn unacknowledged(&self) -> usize {
        self.shared.read(|world| world.events.unacknowledged.len())
    }

    /// What clients did that no correct client does. A test ends by asserting that it is empty.
    pub fn violations(&self) -> Vec<String> {
        self.shared.read(|world| world.violations.clone())
    }
}
