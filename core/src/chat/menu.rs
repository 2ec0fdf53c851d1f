//! Menus and confirmations: snapshots that last five minutes, walked by taps that carry only
//! positions in them. Each page is the answer to its tap, so it costs no API call.

use std::time::Duration;

use super::inbox::Chats;
use super::order::Asked;
use super::row::Order;
use crate::UserId;
use crate::delivery::{Address, Cx};
use crate::machine::{DeliveryId, Env, Timer};
use crate::ports::Place;
use crate::render::{Action, Block, Button, Card, Style, Tone, Verb};

const LIFETIME: Duration = Duration::from_secs(5 * 60);
const PAGE: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Sessions,
    Models,
    Confirmation,
}

pub(super) struct Menu {
    pub(super) kind: Kind,
    pub(super) place: Place,
    owner: UserId,
    groups: Vec<Group>,
    note: String,
}

pub(super) struct Group {
    pub(super) name: String,
    pub(super) items: Vec<Item>,
}

pub(super) struct Item {
    pub(super) label: String,
    /// With several, picking the item shows them as a third level.
    pub(super) choices: Vec<(String, Order)>,
}

impl Menu {
    pub(super) fn new(kind: Kind, asked: &Asked, groups: Vec<Group>, note: String) -> Self {
        Self { kind, place: asked.to.place.clone(), owner: asked.sender.clone(), groups, note }
    }

    /// Items are numbered throughout the menu. Also gives the item's group and its page there.
    fn item(&self, mut position: usize) -> Option<(&Item, usize, usize)> {
        for (index, group) in self.groups.iter().enumerate() {
            match group.items.get(position) {
                Some(item) => return Some((item, index, position / PAGE)),
                None => position -= group.items.len(),
            }
        }
        None
    }

    pub(super) fn order(&self, position: usize, choice: usize) -> Option<&Order> {
        Some(&self.item(position)?.0.choices.get(choice)?.1)
    }

    fn top(&self, env: &Env, page: usize) -> Card {
        if let [Group { name, .. }] = self.groups.as_slice()
            && name.is_empty()
        {
            return self.group(env, 0, page).unwrap_or_default();
        }
        let title = if self.kind == Kind::Sessions {
            env.words.pick_workspace()
        } else {
            env.words.pick_provider()
        };
        let row = |(index, group): (usize, &Group)| {
            (format!("{} ({})", group.name, group.items.len()), Verb::Group.at(index, 0))
        };
        let rows = self.groups.iter().enumerate().map(row);
        self.page(env, Card::new(Tone::Blue, title), rows, Verb::Top.at(0, page), None)
    }

    fn group(&self, env: &Env, index: usize, page: usize) -> Option<Card> {
        let group = self.groups.get(index)?;
        let first: usize = self.groups[..index].iter().map(|group| group.items.len()).sum();
        let title = if self.kind == Kind::Sessions {
            env.words.pick_session()
        } else {
            env.words.pick_model()
        };
        let rows = group
            .items
            .iter()
            .enumerate()
            .map(|(at, item)| (item.label.clone(), Verb::Pick.at(first + at, 0)));
        let back = (!group.name.is_empty()).then(|| Verb::Top.at(0, index / PAGE));
        Some(self.page(
            env,
            Card::new(Tone::Blue, title).subtitle(&group.name),
            rows,
            Verb::Group.at(index, page),
            back,
        ))
    }

    /// The page of `rows` that `here` names.
    fn page(
        &self,
        env: &Env,
        mut card: Card,
        rows: impl ExactSizeIterator<Item = (String, Action)>,
        here: Action,
        back: Option<Action>,
    ) -> Card {
        let (words, page, pages) = (env.words, here.index, rows.len().div_ceil(PAGE));
        card.push(Block::Note(self.note.clone()));
        for (label, action) in rows.skip(page * PAGE).take(PAGE) {
            card.push(Block::Buttons(vec![Button::new(label, Style::Row, action)]));
        }
        let moves = [
            back.map(|back| (words.back(), back)),
            page.checked_sub(1).map(|index| (words.previous_page(), Action { index, ..here })),
            (page + 1 < pages).then(|| (words.next_page(), Action { index: page + 1, ..here })),
        ];
        card.push(Block::Buttons(
            moves
                .into_iter()
                .flatten()
                .map(|(label, to)| Button::new(label, Style::Default, to))
                .collect(),
        ));
        card.with(Block::Note(if pages > 1 { words.page(page + 1, pages) } else { String::new() }))
    }

    fn choices(&self, env: &Env, position: usize) -> Option<Card> {
        let (item, group, page) =
            self.item(position).filter(|(item, ..)| item.choices.len() > 1)?;
        let mut card = Card::new(Tone::Blue, env.words.pick_effort()).subtitle(&item.label);
        for (index, (label, _)) in item.choices.iter().enumerate().take(2 * PAGE) {
            card.push(Block::Buttons(vec![Button::new(
                label,
                Style::Row,
                Verb::Confirm.at(position, index),
            )]));
        }
        Some(card.with(Block::Buttons(vec![Button::new(
            env.words.back(),
            Style::Default,
            Verb::Group.at(group, page),
        )])))
    }
}

impl Chats {
    pub(super) fn open_menu(&mut self, cx: &mut Cx, to: &Address, menu: Menu) {
        let card = menu.top(&cx.env, 0);
        self.keep_menu(cx, to, menu, card);
    }

    /// Shows `card` with Confirm and Cancel, and carries out `order` on Confirm.
    pub(super) fn confirm(
        &mut self,
        cx: &mut Cx,
        asked: &Asked,
        card: Card,
        label: String,
        order: Order,
    ) {
        let items = vec![Item { label, choices: vec![(String::new(), order)] }];
        let menu = Menu::new(
            Kind::Confirmation,
            asked,
            vec![Group { name: String::new(), items }],
            String::new(),
        );
        let buttons = vec![
            Button::new(cx.env.words.confirm(), Style::Danger, Verb::Confirm.on(0)),
            Button::new(cx.env.words.cancel(), Style::Default, Verb::Cancel.on(0)),
        ];
        self.keep_menu(cx, &asked.to, menu, card.with(Block::Buttons(buttons)));
    }

    fn keep_menu(&mut self, cx: &mut Cx, to: &Address, menu: Menu, card: Card) {
        // One of each kind a place bounds the memory, and leaves `/use 2` one meaning.
        self.menus.retain(|_, older| (older.kind, &older.place) != (menu.kind, &menu.place));
        let id = cx.post(to, card);
        self.menus.insert(id, menu);
        cx.env.after(LIFETIME, Timer::Menu(id));
    }

    pub(crate) fn menu_due(&mut self, id: DeliveryId) {
        self.menus.remove(&id);
    }

    /// Returns the card that replaces the tapped one, or the toast that refuses the tap.
    pub(super) fn menu_tapped(
        &mut self,
        cx: &mut Cx,
        id: DeliveryId,
        to: Address,
        user: &UserId,
        action: Action,
    ) -> Result<Card, String> {
        let (env, words) = (&cx.env, cx.env.words);
        let menu = self.menus.get(&id).ok_or_else(|| words.menu_expired())?;
        if menu.owner != *user {
            return Err(words.not_your_menu());
        }
        let position = usize::try_from(action.target).unwrap_or(usize::MAX);
        let page = match action.verb {
            Verb::Top => Some(menu.top(env, action.index)),
            Verb::Group => menu.group(env, position, action.index),
            Verb::Pick => menu.choices(env, position),
            Verb::Cancel => {
                let what = menu.item(position).map(|(item, ..)| item.label.clone());
                self.menus.remove(&id);
                let card = Card::new(Tone::Grey, words.cancelled());
                return Ok(card.with(Block::Text(what.unwrap_or_default())));
            }
            _ => None,
        };
        if let Some(page) = page {
            return Ok(page);
        }
        let (item, ..) = menu.item(position).ok_or_else(|| words.menu_expired())?;
        let (choice, order) =
            item.choices.get(action.index).ok_or_else(|| words.menu_expired())?.clone();
        let title =
            if menu.kind == Kind::Confirmation { words.confirmed() } else { words.chosen() };
        let card = Card::new(Tone::Grey, title)
            .with(Block::Text(item.label.clone()))
            .with(Block::Note(choice));
        // The numbers of a session list stay good for `/use`.
        if menu.kind != Kind::Sessions {
            self.menus.remove(&id);
        }
        self.order(&mut cx.env, to, user.clone(), order);
        Ok(card)
    }
}
