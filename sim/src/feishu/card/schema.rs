//! The properties that each part of a card may have. Anything else rejects the whole card.

use Shape::*;

/// A property's name and shape. A name that ends in `!` is required.
pub(super) type Properties = &'static [(&'static str, Shape)];

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Any,
    Bool,
    Str,
    /// A string of at most this many characters.
    Short(usize),
    Int(i64, i64),
    /// One of these words.
    Word(&'static str),
    /// A colour's name, with an optional shade.
    Colour,
    /// One to four lengths such as `8px`.
    Pixels,
    /// One of these words, or a length.
    Width(&'static str),
    Object(Properties),
    List(&'static Shape),
    Component,
    Behavior,
}

const TEXT_TAG: (&str, Shape) = ("tag!", Word("plain_text lark_md"));
const TEXT: Shape = Object(&[TEXT_TAG, ("content!", Str)]);
const PLAIN: Shape = Object(&[("tag!", Word("plain_text")), ("content!", Str)]);
const LABEL: Shape = Object(&[("tag!", Word("plain_text")), ("content!", Short(100))]);
const TEXT_SIZE: (&str, Shape) = ("text_size", Word("normal notation heading"));
const ALIGN: Shape = Word("left center right");
const SPACING: Shape = Width("small medium large extra_large");
const WIDTH: (&str, Shape) = ("width", Width("default fill"));
const BEHAVIORS: (&str, Shape) = ("behaviors", List(&Behavior));
const OPTIONS: (&str, Shape) = ("options", List(&Object(&[("text!", PLAIN), ("value!", Str)])));
const PER_CLIENT: Shape = Object(&[("default!", Int(1, 1000))]);

const CONFIG: Properties = &[
    ("update_multi", Bool),
    ("enable_forward", Bool),
    ("enable_forward_interaction", Bool),
    ("wide_screen_mode", Bool),
    ("width_mode", Word("default compact fill")),
    ("summary", Object(&[("content!", Str)])),
    ("streaming_mode", Bool),
    (
        "streaming_config",
        Object(&[
            ("print_frequency_ms", PER_CLIENT),
            ("print_step", PER_CLIENT),
            ("print_strategy", Word("fast delay")),
        ]),
    ),
];

const HEADER: Properties = &[
    ("title!", TEXT),
    ("subtitle", TEXT),
    (
        "text_tag_list",
        List(&Object(&[("tag!", Word("text_tag")), ("text!", PLAIN), ("color", Colour)])),
    ),
    (
        "template",
        Word(
            "blue wathet turquoise green yellow orange red carmine violet purple indigo grey default",
        ),
    ),
];

pub(super) const CARD: Properties = &[
    ("schema!", Word("2.0")),
    ("config", Object(CONFIG)),
    ("header", Object(HEADER)),
    ("body!", Any),
];

pub(super) const BODY: [Properties; 2] = [&[("elements!", List(&Component))], LAYOUT];

pub(super) const CALLBACK: Properties = &[("type!", Word("callback")), ("value!", Any)];
pub(super) const OPEN_URL: Properties = &[("type!", Word("open_url")), ("default_url!", Str)];

/// What every component takes.
pub(super) const COMMON: Properties = &[("tag!", Str), ("element_id", Str), ("margin", Pixels)];

const LAYOUT: Properties = &[
    ("direction", Word("vertical horizontal")),
    ("padding", Pixels),
    ("horizontal_spacing", SPACING),
    ("vertical_spacing", SPACING),
    ("horizontal_align", ALIGN),
    ("vertical_align", Word("top center bottom")),
];

const CONTROL: Properties = &[("name", Str), ("disabled", Bool)];

const DIV_TEXT: Properties = &[
    TEXT_TAG,
    ("content!", Str),
    TEXT_SIZE,
    ("text_color", Colour),
    ("text_align", ALIGN),
    ("lines", Int(1, i64::MAX)),
];

const BUTTON: Properties = &[
    ("text", LABEL),
    BEHAVIORS,
    (
        "type",
        Word("default primary danger text primary_text danger_text primary_filled danger_filled"),
    ),
    ("size", Word("tiny small medium large")),
    WIDTH,
    ("disabled_tips", PLAIN),
    ("confirm", Object(&[("title!", PLAIN), ("text!", PLAIN)])),
    ("form_action_type", Word("submit reset")),
];

const SELECT: Properties = &[
    OPTIONS,
    ("placeholder", PLAIN),
    ("initial_option", Str),
    ("required", Bool),
    WIDTH,
    BEHAVIORS,
];

const MULTI_SELECT: Properties =
    &[OPTIONS, ("placeholder", PLAIN), ("selected_values", List(&Str)), ("required", Bool), WIDTH];

const INPUT: Properties = &[
    ("placeholder", LABEL),
    ("label", PLAIN),
    ("default_value", Str),
    ("max_length", Int(1, 1000)),
    ("input_type", Word("text multiline_text password")),
    ("rows", Int(1, i64::MAX)),
    ("required", Bool),
    WIDTH,
    BEHAVIORS,
];

const PANEL_TITLE: Shape = Object(&[("tag!", Word("plain_text markdown")), ("content!", Str)]);

const PANEL: Properties = &[
    ("header!", Object(&[("title!", PANEL_TITLE)])),
    ("expanded", Bool),
    ("elements", List(&Component)),
    ("background_color", Colour),
    ("border", Object(&[("color", Colour), ("corner_radius", Pixels)])),
];

const COLUMN_SET: Properties = &[
    ("columns!", List(&Component)),
    ("flex_mode", Word("none stretch flow bisect trisect")),
    ("horizontal_spacing", SPACING),
    ("horizontal_align", ALIGN),
];

const COLUMN: Properties =
    &[("elements", List(&Component)), ("width", Width("auto weighted")), ("weight", Int(1, 5))];

const TABLE_COLUMN: Properties = &[
    ("name!", Str),
    ("data_type!", Word("text lark_md markdown number options persons date")),
    ("display_name", Str),
    ("width", Str),
];

const TABLE: Properties = &[
    ("columns!", List(&Object(TABLE_COLUMN))),
    ("rows!", List(&Any)),
    ("page_size", Int(1, 10)),
    ("row_height", Width("low middle high auto")),
];

/// What the component called `tag` takes besides [`COMMON`].
pub(super) fn component(tag: &str) -> Option<[Properties; 2]> {
    Some(match tag {
        "markdown" => [&[("content!", Str), TEXT_SIZE, ("text_align", ALIGN)], &[]],
        "div" => [&[("text", Object(DIV_TEXT))], &[]],
        "hr" => [&[], &[]],
        "img" => [&[("img_key!", Str), ("alt!", PLAIN)], &[]],
        "button" => [BUTTON, CONTROL],
        "select_static" => [SELECT, CONTROL],
        "multi_select_static" => [MULTI_SELECT, CONTROL],
        "input" => [INPUT, CONTROL],
        "checker" => [&[("text", TEXT), ("checked", Bool), BEHAVIORS], CONTROL],
        "form" => [&[("name!", Str), ("elements!", List(&Component))], LAYOUT],
        "collapsible_panel" => [PANEL, LAYOUT],
        "column_set" => [COLUMN_SET, &[]],
        "column" => [COLUMN, LAYOUT],
        "table" => [TABLE, &[]],
        _ => return None,
    })
}

pub(super) const COLOURS: &str = "default neutral white grey blue wathet turquoise green lime \
    yellow sunflower orange red carmine violet purple indigo";
