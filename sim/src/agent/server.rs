//! Reads the client's messages and answers its calls.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::client::{self, Client, Fault};
use super::records::{Received, Session};
use super::turn::Turn;

/// Serves one client on standard input and output until the input closes. Sessions and the
/// [`journal`](super::journal) are kept in `state_dir`, which is made if it is missing.
pub async fn serve_stdio(state_dir: &Path) -> io::Result<()> {
    std::fs::create_dir_all(state_dir)?;
    let mut agent = Agent { state_dir: state_dir.to_owned(), ..Agent::default() };
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        agent.receive(&serde_json::from_str(&line)?);
    }
    Ok(())
}

#[derive(Default)]
struct Agent {
    state_dir: PathBuf,
    client: Client,
    open: HashMap<String, Session>,
    /// Dropping the first of a pair cancels its session's turn. The second steers it.
    running: HashMap<String, (oneshot::Sender<()>, mpsc::UnboundedSender<String>)>,
    turns: JoinSet<()>,
}

impl Agent {
    fn receive(&mut self, message: &Value) {
        let (id, params) = (&message["id"], &message["params"]);
        match text(&message["method"]) {
            "" => self.client.answered(message),
            "session/cancel" => drop(self.running.remove(text(&params["sessionId"]))),
            "session/prompt" => {
                if let Err(fault) = self.prompt(id.clone(), params) {
                    client::reply(id, Err(fault));
                }
            }
            method => {
                let outcome = self.call(method, params);
                let opened = outcome.as_ref().ok().map(|result| result["sessionId"].clone());
                client::reply(id, outcome);
                if let Some(Value::String(session)) = opened {
                    let about = json!({"name": "about", "description": "Describe this session"});
                    let commands = json!({"availableCommands": [about]});
                    client::update(&session, "available_commands_update", commands);
                }
            }
        }
    }

    fn has_quirk(&self, name: &str) -> bool {
        self.state_dir.join(name).exists()
    }

    fn call(&mut self, method: &str, params: &Value) -> Result<Value, Fault> {
        match method {
            "initialize" => Ok(json!({
                "protocolVersion": 1,
                "_meta": {"steering": {"supported": !self.has_quirk("no-steering")}},
                "agentInfo": {"name": "scripted", "version": env!("CARGO_PKG_VERSION")},
                "agentCapabilities": {
                    "loadSession": !self.has_quirk("no-load"),
                    "promptCapabilities": {"image": !self.has_quirk("no-images")},
                    "sessionCapabilities": {"list": {}},
                },
            })),
            _ if self.has_quirk("needs-login") => Err(Fault(-32000, "log in first".into())),
            "session/new" => self.open(Session::new(text(&params["cwd"]).into())),
            "session/load" => {
                let stored =
                    Session::stored(&self.state_dir).find(|it| params["sessionId"] == it.id);
                let session = stored.ok_or_else(no_such_session)?;
                for prompt in &session.prompts {
                    client::chunk(&session.id, "user_message_chunk", prompt);
                    client::chunk(&session.id, "agent_message_chunk", "An earlier answer.");
                }
                self.open(session)
            }
            "session/list" => {
                let listed = Session::stored(&self.state_dir).map(|session| {
                    let updated_at = jiff::Timestamp::try_from(session.updated_at);
                    json!({
                        "sessionId": session.id, "cwd": session.cwd, "title": session.title(),
                        "updatedAt": updated_at.unwrap_or_default().to_string(),
                    })
                });
                Ok(json!({"sessions": listed.collect::<Vec<_>>()}))
            }
            "session/set_config_option" => {
                let session = self.open.get_mut(text(&params["sessionId"]));
                let session = session.ok_or_else(no_such_session)?;
                if !session.set(text(&params["configId"]), text(&params["value"])) {
                    return Err(Fault(-32602, "no such option or value".into()));
                }
                session.store(&self.state_dir)?;
                Ok(json!({"configOptions": session.config_options()}))
            }
            "_session/steering" => self.steer(&read_prompt(params)),
            _ => Err(Fault(-32601, "no such method".into())),
        }
    }

    fn open(&mut self, session: Session) -> Result<Value, Fault> {
        session.store(&self.state_dir)?;
        let opened = json!({"sessionId": session.id, "configOptions": session.config_options()});
        self.open.insert(session.id.clone(), session);
        Ok(opened)
    }

    fn steer(&mut self, prompt: &Received) -> Result<Value, Fault> {
        if self.has_quirk("ends-when-steered") {
            self.running.remove(&prompt.session);
        }
        let turn = self.running.get(&prompt.session);
        if turn.is_none_or(|(_, steer)| steer.send(prompt.text.clone()).is_err()) {
            return Ok(json!({"outcome": "promptRequired"}));
        }
        prompt.log(&self.state_dir)?;
        Ok(json!({"outcome": "injected"}))
    }

    fn prompt(&mut self, id: Value, params: &Value) -> Result<(), Fault> {
        let prompt = read_prompt(params);
        prompt.log(&self.state_dir)?;
        let session = self.open.get_mut(&prompt.session).ok_or_else(no_such_session)?;
        if self.running.get(&session.id).is_some_and(|(turn, _)| !turn.is_closed()) {
            return Err(Fault(-32600, "a turn is already running".into()));
        }
        session.prompts.push(prompt.text.clone());
        session.updated_at = SystemTime::now();
        session.store(&self.state_dir)?;
        if session.prompts.len() == 1 {
            client::update(&session.id, "session_info_update", json!({"title": session.title()}));
        }

        let (cancel, cancelled) = oneshot::channel();
        let (steer, steering) = mpsc::unbounded_channel();
        self.running.insert(session.id.clone(), (cancel, steer));
        let turn = Turn::new(session.clone(), prompt, self.client.clone(), steering);
        while self.turns.try_join_next().is_some() {}
        self.turns.spawn(async move { client::reply(&id, turn.play(cancelled).await) });
        Ok(())
    }
}

fn read_prompt(params: &Value) -> Received {
    let blocks = || params["prompt"].as_array().into_iter().flatten();
    let images = blocks().filter(|block| block["type"] == "image").map(|image| {
        let bytes = BASE64_STANDARD.decode(text(&image["data"])).unwrap_or_default();
        (text(&image["mimeType"]).to_owned(), bytes.len())
    });
    Received {
        session: text(&params["sessionId"]).to_owned(),
        text: blocks().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n"),
        images: images.collect(),
    }
}

fn no_such_session() -> Fault {
    Fault(-32002, "no such session".into())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
