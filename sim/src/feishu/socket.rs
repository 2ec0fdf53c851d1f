//! The long connection: tickets, pings, data frames and the checks on every ACK.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Query, State};
use axum::response::Response;
use axum::routing::get;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::events::ACK_DEADLINE;
use super::fault::{Effect, refused_upgrade};
use super::frame::Frame;
use super::rest::CallKind;
use super::world::{Shared, World, secret, wall_clock_ms};

const SERVICE: i32 = 33_554_678;
const CONNECTION_LIMIT: usize = 50;
const WEBSOCKET_PING_EVERY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Sockets {
    /// The scheme, host and port of the socket server.
    pub(super) origin: String,
    /// Whether each ticket has been used.
    pub(super) tickets: HashMap<String, bool>,
    /// By their number, counted from 1.
    pub(super) open: BTreeMap<usize, Connection>,
    pub(super) made: usize,
    pub(super) pings: usize,
    pushes: u64,
}

pub(super) struct Connection {
    orders: mpsc::UnboundedSender<Order>,
    /// By the frames' `message_id`.
    unanswered: HashMap<String, Push>,
    /// Whether the client has been told. Until then, what is sent to it waits.
    pub(super) is_upgraded: bool,
}

enum Order {
    Send(Message),
    FallSilent,
}

struct Push {
    subject: Subject,
    /// The frame that completed the payload, which the ACK must echo.
    last: Frame,
    deadline: Duration,
}

/// What a payload is about.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    Event { position: usize, attempt: usize },
    Click(u64),
}

impl World {
    pub(crate) fn is_connected(&self) -> bool {
        !self.sockets.open.is_empty()
    }

    pub(super) fn client_config(&self) -> Value {
        json!({
            "PingInterval": self.options.ping_interval_secs,
            "ReconnectCount": -1,
            "ReconnectInterval": 90,
            "ReconnectNonce": 25,
        })
    }

    /// An address that is good for one connection.
    pub(super) fn socket_url(&mut self) -> String {
        let ticket = secret();
        self.sockets.tickets.insert(ticket.clone(), false);
        format!(
            "{}/ws/v2?fpid=493&aid=552564&device_id={}&access_key={}&service_id={SERVICE}&ticket={ticket}",
            self.sockets.origin,
            7_600_000_000_000_000_000 + self.sockets.tickets.len() as u64,
            secret(),
        )
    }

    /// Sends `payload` down one connection picked at random. Returns whether there was one.
    pub(super) fn push(&mut self, subject: Subject, payload: &[u8]) -> bool {
        let Some(&number) = self.random.choice(self.sockets.open.keys()) else { return false };
        self.sockets.pushes += 1;
        let parts =
            if self.sockets.pushes.is_multiple_of(3) { cut(payload) } else { vec![payload] };
        let as_card = self.options.card_frames && matches!(subject, Subject::Click(_));
        let id = format!("00000000-0000-4000-8000-{:012x}", self.sockets.pushes);
        let trace = self.new_id("");
        let mut frames = Vec::new();
        for (seq, part) in parts.iter().enumerate() {
            let mut headers = [
                ("type", if as_card { "card" } else { "event" }.into()),
                ("message_id", id.clone()),
                ("sum", parts.len().to_string()),
                ("seq", seq.to_string()),
                ("trace_id", trace.clone()),
                ("instance_id", format!("c3RhbmQtaW4+/{number}==")),
                ("timestamp", wall_clock_ms().to_string()),
                ("x_frontier_arriverate", "1".into()),
                (":x_frontier_msg_id", self.new_id("msg_")),
            ];
            self.random.shuffle(&mut headers);
            frames.push(Frame {
                seq_id: self.random.u64(1 << 31..1 << 33),
                log_id: self.random.u64(1 << 60..1 << 61),
                service: SERVICE,
                method: 1,
                headers: headers.map(|(key, value)| (key.into(), value)).into(),
                payload_encoding: Some(String::new()),
                payload_type: Some(String::new()),
                payload: Some(part.to_vec()),
                log_id_new: Some(String::new()),
            });
        }
        self.random.shuffle(&mut frames);
        let deadline = self.now() + ACK_DEADLINE;
        let connection = self.sockets.open.get_mut(&number).expect("it was just picked");
        for frame in &frames {
            connection.send(Message::Binary(frame.encode().into()));
        }
        let last = Frame { payload: None, ..frames.pop().expect("a payload has a part") };
        connection.unanswered.insert(id, Push { subject, last, deadline });
        true
    }

    /// Forgets a connection. Unless it falls `silent`, its socket is closed without a close frame.
    pub(super) fn disconnect(&mut self, number: usize, silent: bool) {
        let Some(connection) = self.sockets.open.remove(&number) else { return };
        if silent {
            connection.orders.send(Order::FallSilent).ok();
        }
        for push in connection.unanswered.into_values() {
            if let Subject::Click(click) = push.subject {
                self.click_unanswered(click);
            }
        }
    }

    pub(super) fn disconnect_all(&mut self, silent: bool) {
        while let Some((&number, _)) = self.sockets.open.first_key_value() {
            self.disconnect(number, silent);
        }
    }

    fn receive(&mut self, number: usize, message: Message) -> Result<(), String> {
        let (config, now) = (self.client_config(), self.now());
        let Some(connection) = self.sockets.open.get_mut(&number) else { return Ok(()) };
        let frame = match message {
            Message::Binary(bytes) => Frame::decode(&bytes)?,
            Message::Text(_) => {
                connection.send(message);
                return Err("a text message was sent".into());
            }
            _ => return Ok(()),
        };
        if frame.service != SERVICE {
            return Err(format!("service is {}, not the address's service_id", frame.service));
        }
        if (frame.method, frame.header("type")) == (0, Some("ping")) {
            let headers = vec![("type".into(), "pong".into())];
            let payload = Some(config.to_string().into_bytes());
            connection.send(Message::Binary(Frame { headers, payload, ..frame }.encode().into()));
            self.sockets.pings += 1;
            return Ok(());
        }
        let push = frame.header("message_id").and_then(|id| connection.unanswered.remove(id));
        let push = push.ok_or("a frame is neither a ping nor the first ACK of a delivery")?;
        let answer = read_ack(&frame, &push.last);
        match push.subject {
            Subject::Click(click) => self.click_answered(click, answer),
            Subject::Event { position, attempt } => {
                self.event_answered(position, attempt, answer?.0, now > push.deadline);
                Ok(())
            }
        }
    }

    /// Returns the `Handshake-Status` and `Handshake-Autherrcode` of a refusal.
    fn redeem(&mut self, ticket: Option<&String>) -> Result<(), (u16, Option<i64>)> {
        let used = ticket.and_then(|ticket| self.sockets.tickets.get_mut(ticket));
        if used.is_none_or(|used| std::mem::replace(used, true)) {
            self.violations.push("socket: a ticket is unknown or was used before".into());
            return Err((514, Some(1_000_040_348)));
        }
        if self.sockets.open.len() >= CONNECTION_LIMIT {
            return Err((514, Some(1_000_040_350)));
        }
        Ok(())
    }
}

impl Connection {
    fn send(&self, message: Message) {
        // A socket that has just closed loses what is sent to it, as a real one does.
        self.orders.send(Order::Send(message)).ok();
    }
}

/// Cuts a payload in three, inside a character if it has a long one.
fn cut(payload: &[u8]) -> Vec<&[u8]> {
    let inside = payload.iter().position(|byte| byte & 0xc0 == 0x80);
    let (front, last) = payload.split_at(inside.unwrap_or(payload.len() / 2));
    let (first, second) = front.split_at(front.len() / 2);
    vec![first, second, last]
}

/// An ACK's code and decoded `data`.
pub(super) type Answer = (u16, Option<Vec<u8>>);

fn read_ack(ack: &Frame, sent: &Frame) -> Result<Answer, String> {
    use base64::Engine;

    // The official SDKs round LogID and may leave out `biz_rt`, so neither can be required.
    let fixed =
        |frame: &Frame| Frame { log_id: 0, headers: vec![], payload: None, ..frame.clone() };
    if fixed(ack) != fixed(sent) {
        return Err("an ACK does not repeat the fields of the frame that completed it".into());
    }
    if let Some((key, _)) = sent.headers.iter().find(|header| !ack.headers.contains(header)) {
        return Err(format!("an ACK does not echo the header {key}"));
    }
    let payload: Value = serde_json::from_slice(ack.payload.as_deref().unwrap_or_default())
        .map_err(|_| "an ACK's payload is not JSON")?;
    let code = [200, 500].into_iter().find(|code| payload["code"] == *code);
    let code = code.ok_or_else(|| format!("an ACK's code is {}", payload["code"]))?;
    let decode = |data| base64::engine::general_purpose::STANDARD.decode(data).ok();
    match &payload["data"] {
        Value::Null => Ok((code, None)),
        data => match data.as_str().and_then(decode) {
            Some(data) => Ok((code, Some(data))),
            None => Err("an ACK's data is not a string of padded base64".into()),
        },
    }
}

pub(super) fn router(shared: Arc<Shared>) -> Router {
    Router::new().route("/ws/v2", get(upgrade)).with_state(shared)
}

async fn upgrade(
    State(shared): State<Arc<Shared>>,
    Query(query): Query<HashMap<String, String>>,
    upgrade: WebSocketUpgrade,
) -> Response {
    match shared.change(|world| world.trip(CallKind::Upgrade, None)) {
        Some((Effect::Hold | Effect::HoldAnswer, fault)) => shared.cleared(fault).await,
        Some((effect, fault)) => return shared.answer_with(effect, fault, CallKind::Upgrade).await,
        None => {}
    }
    if let Err((status, code)) = shared.change(|world| world.redeem(query.get("ticket"))) {
        return refused_upgrade(status, code);
    }
    // Before the answer, or a client that knows it is connected could still miss an event.
    let (orders, ordered) = mpsc::unbounded_channel();
    let number = shared.change(|World { sockets, .. }| {
        sockets.made += 1;
        let connection = Connection { orders, unanswered: HashMap::new(), is_upgraded: false };
        sockets.open.insert(sockets.made, connection);
        sockets.made
    });
    let abandoned = shared.clone();
    upgrade
        .on_failed_upgrade(move |_| abandoned.change(|world| world.disconnect(number, false)))
        .on_upgrade(move |socket| serve(shared, number, ordered, socket))
}

async fn serve(
    shared: Arc<Shared>,
    number: usize,
    mut ordered: mpsc::UnboundedReceiver<Order>,
    mut socket: WebSocket,
) {
    shared.change(|world| {
        world.sockets.open.entry(number).and_modify(|it| it.is_upgraded = true);
    });
    let mut pings = tokio::time::interval(WEBSOCKET_PING_EVERY);
    loop {
        let outgoing = tokio::select! {
            biased;
            order = ordered.recv() => match order {
                Some(Order::Send(message)) => message,
                // Neither read nor closed, like a socket whose other end went to sleep.
                Some(Order::FallSilent) => std::future::pending().await,
                None => break,
            },
            incoming = socket.recv() => {
                let Some(Ok(message)) = incoming else { break };
                shared.change(|world| {
                    if let Err(violation) = world.receive(number, message) {
                        world.violations.push(format!("socket: {violation}"));
                    }
                });
                continue;
            }
            _ = pings.tick() => Message::Ping(Default::default()),
        };
        if socket.send(outgoing).await.is_err() {
            break;
        }
    }
    shared.change(|world| world.disconnect(number, false));
}
