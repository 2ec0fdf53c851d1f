//! Checks the `content` of what the bot sends: its size, its shape and the tenant's content audit.

use serde_json::{Value, json};

use super::{Refusal, Request};
use crate::feishu::card::markdown::{Token, tokens};
use crate::feishu::card::{Directory, SIZE_LIMIT_BYTES, card_text, check_in, items, string};
use crate::feishu::message::{Message, Version};
use crate::feishu::world::World;

const TEXT_LIMIT_BYTES: usize = 150_000;

fn bad_content(why: &str) -> Refusal {
    Refusal::violation(230001, format!("Your request contains an invalid parameter, ext={why}"))
}

pub(super) fn check_size(request: &Request, kind: &str) -> Result<(), Refusal> {
    if request.bytes > if kind == "text" { TEXT_LIMIT_BYTES } else { SIZE_LIMIT_BYTES } {
        let msg =
            format!("The length of the message content ({}) reaches its limit", request.bytes);
        return Err(Refusal::violation(230025, msg));
    }
    Ok(())
}

impl World {
    /// The message that a send describes, before it has an id or a place.
    pub(super) fn compose(&self, request: &Request) -> Result<Message, Refusal> {
        let (kind, sent) = (request.string("msg_type")?, request.string("content")?);
        check_size(request, kind)?;
        let parsed: Value = serde_json::from_str(sent).unwrap_or_default();
        let mut message = Message { kind: kind.into(), ..Message::default() };
        let content = match kind {
            "text" if string(&parsed["text"]).is_empty() => return Err(bad_content("no text")),
            "text" => sent.into(),
            "post" => self.read_post(&parsed)?.to_string(),
            "interactive" if parsed["type"] == "card" => {
                let id = string(&parsed["data"]["card_id"]);
                let unsent = self.entities.get(id).filter(|entity| entity.message.is_none());
                let invalid = || Refusal::card("ErrCode: 11310; ErrMsg: cardid is invalid;");
                message.card_id = Some(id.into());
                unsent.ok_or_else(invalid)?.card.to_string()
            }
            "interactive" => self.check_sent_card(sent).map(|_| sent.into())?,
            "image" | "file" | "audio" => {
                let key = string(&parsed[if kind == "image" { "image_key" } else { "file_key" }]);
                let foreign = || Refusal::violation(230017, "Bot is NOT the owner of the resource");
                let fitting = match self.uploads.get(key).ok_or_else(foreign)?.as_str() {
                    "image" => "image",
                    "opus" => "audio",
                    "mp4" => "media",
                    _ => "file",
                };
                if kind != fitting {
                    return Err(Refusal::violation(230055, "the upload's type does not fit"));
                }
                let resource = self.resources[key].clone();
                let file = json!({ "file_key": key, "file_name": resource.name });
                message.resources.push(resource);
                if kind == "file" { file.to_string() } else { sent.into() }
            }
            _ => return Err(bad_content("invalid msg_type")),
        };
        message.versions.push(Version::new(content));
        self.audit(|| message.text().into())?;
        Ok(message)
    }

    pub(super) fn check_sent_card(&self, card: &str) -> Result<Value, Refusal> {
        let parsed = check_in(card, self)
            .map_err(|error| Refusal { violation: true, ..Refusal::card(error) })?;
        self.audit(|| card_text(card))?;
        Ok(parsed)
    }

    /// Returns the post as it is read back: without its locale, and with a style on each text.
    fn read_post(&self, sent: &Value) -> Result<Value, Refusal> {
        let post = sent.get("zh_cn").or(sent.get("en_us")).unwrap_or(&Value::Null);
        let mut lines = post["content"].clone();
        if items(&lines).is_empty() || !items(&lines).iter().all(Value::is_array) {
            return Err(bad_content("a post needs a locale, and in it an array of lines"));
        }
        let web = |link: &str| link.starts_with("http://") || link.starts_with("https://");
        let elements = lines.as_array_mut().into_iter().flatten().filter_map(Value::as_array_mut);
        for element in elements.flatten() {
            let has_text = element["text"].is_string();
            let valid = match string(&element["tag"]) {
                "text" | "code_block" => has_text,
                "a" => has_text && web(string(&element["href"])),
                "md" => tokens(string(&element["text"])).iter().all(|token| match token {
                    Token::Open { name: "a", detail } => web(detail),
                    Token::Open { name: "img", detail } => self.has_image(detail),
                    _ => true,
                }),
                "at" => self.has_person(string(&element["user_id"])),
                "img" => self.has_image(string(&element["image_key"])),
                "hr" | "emotion" => true,
                _ => false,
            };
            if !valid {
                return Err(bad_content(&format!("invalid post element {}", element["tag"])));
            }
            if element["tag"] == "text" && element["style"].is_null() {
                element["style"] = json!([]);
            }
        }
        Ok(json!({ "title": string(&post["title"]), "content": lines }))
    }

    pub(super) fn audit(&self, text: impl FnOnce() -> String) -> Result<(), Refusal> {
        if self.gate.content_audit && has_email_address(&text()) {
            let msg =
                "The messages do NOT pass the audit, ext=contain sensitive data: EMAIL_ADDRESS";
            return Err(Refusal::new(230028, msg));
        }
        Ok(())
    }
}

/// Sees through full-width and zero-width disguises, as Feishu does.
fn has_email_address(text: &str) -> bool {
    let plain: String = text
        .chars()
        .filter_map(|c| match c {
            '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}' => None,
            '！'..='～' => char::from_u32(c as u32 - 0xfee0),
            _ => Some(c),
        })
        .collect();
    let in_host = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-');
    plain.split('@').zip(plain.split('@').skip(1)).any(|(before, after)| {
        let host = after.split(|c| !in_host(c)).next().unwrap_or_default().trim_end_matches('.');
        let top = host.rsplit_once('.').map_or("", |(_, top)| top);
        before.ends_with(|c: char| c.is_ascii_alphanumeric())
            && top.len() >= 2
            && top.chars().all(|c| c.is_ascii_alphabetic())
    })
}
