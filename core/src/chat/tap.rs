//! Taps overtake every queue and are answered in the step that they arrive in.

use super::inbox::Chats;
use super::info::SHORTCUTS;
use super::row::Order;
use crate::delivery::Cx;
use crate::machine::{DeliveryId, TaskId};
use crate::ports::{Ack, Piece, Tap, Toast};
use crate::render::{Action, Verb};

fn toast(outcome: Result<String, String>) -> Ack {
    let success = outcome.is_ok();
    Ack::Tapped {
        toast: Some(Toast { success, text: outcome.unwrap_or_else(|refusal| refusal) }),
        card: None,
    }
}

impl Chats {
    pub(crate) fn tapped(&mut self, cx: &mut Cx, tap: &Tap) -> Ack {
        let words = cx.env.words;
        let signed = Action::verify(&cx.env.key, &tap.action);
        let genuine = signed.and_then(|(card, action)| {
            Some((card, action, cx.outbox.locate_card(card, &tap.message)?))
        });
        if let Some((card, ..)) = genuine {
            cx.outbox.tapped(&mut cx.env, card);
        }
        let (card, action, to) = match genuine {
            Some((card, action, _)) if self.tasks.approvals.is_guards(card, action.target) => {
                return self.request_tapped(cx, card, action, tap);
            }
            _ if !cx.env.settings.access.users.contains(&tap.user) => {
                return toast(Err(words.not_allowed()));
            }
            None => return toast(Err(words.not_the_original())),
            Some((.., to)) if !self.may_write(&cx.env, &tap.user, &to.place) => {
                return toast(Err(words.not_allowed()));
            }
            Some(genuine) => genuine,
        };
        let task = TaskId(action.target);
        let order = match action.verb {
            Verb::Allow | Verb::AllowForTask | Verb::Reject | Verb::Submit => {
                return self.request_tapped(cx, card, action, tap);
            }
            Verb::Stop | Verb::Remove | Verb::Steer | Verb::Rerun => {
                return toast(self.tasks.tapped(cx, action.verb, task, &tap.user));
            }
            Verb::RunHeld | Verb::DiscardHeld => {
                return toast(self.held_tapped(
                    cx,
                    card,
                    &to,
                    &tap.user,
                    action.verb == Verb::RunHeld,
                ));
            }
            _ if self.is_full(cx) => return toast(Err(words.full())),
            Verb::Top | Verb::Group | Verb::Pick | Verb::Confirm | Verb::Cancel => {
                return match self.menu_tapped(cx, card, to, &tap.user, action) {
                    Ok(page) => Ack::Tapped {
                        toast: None,
                        card: Some(cx.outbox.card_for_tap(&cx.env, card, page)),
                    },
                    Err(refusal) => toast(Err(refusal)),
                };
            }
            Verb::Diff => Order::Diff(task),
            Verb::Undo => Order::AskUndo(task),
            Verb::Shortcut => {
                let line = usize::try_from(action.target)
                    .ok()
                    .and_then(|index| SHORTCUTS.get(index))
                    .unwrap_or(&"/help");
                Order::Message { quotes: None, pieces: vec![Piece::Text((*line).into())] }
            }
        };
        self.order(&mut cx.env, to, tap.user.clone(), order);
        toast(Ok(words.on_it()))
    }

    /// The answer takes the buttons away, since no update may follow a tap at once.
    fn request_tapped(&mut self, cx: &mut Cx, card: DeliveryId, action: Action, tap: &Tap) -> Ack {
        let text = match self.tasks.approvals.tapped(cx, card, action, tap) {
            Ok(text) => text,
            refusal => return toast(refusal),
        };
        let decided = self.tasks.approvals.card(&cx.env, card);
        Ack::Tapped {
            toast: Some(Toast { success: true, text }),
            card: decided.map(|decided| cx.outbox.card_for_tap(&cx.env, card, decided)),
        }
    }
}
