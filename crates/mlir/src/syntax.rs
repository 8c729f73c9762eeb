//! An op's custom syntax, from a text such as `$memref [ $indices ] @ : %memref`.

use crate::*;

pub(crate) enum Element {
    /// A keyword or punctuation.
    Literal(&'static str),
    /// `_`: a space where none would be printed.
    Space,
    /// `$name`: operands, an attribute, regions or successors.
    Field(&'static Field),
    /// `%name`: the types of operands or results.
    Types(&'static Field),
    /// `@`: the attributes that nothing else shows. `@attributes` puts that keyword before them.
    Attributes {
        keyword: &'static str,
        shown: Vec<&'static str>,
    },
    /// `[[ ... ]]`: read if its first element is next, and printed if its first field has members.
    Optional(Vec<Element>),
    Directive(&'static Directive, Vec<&'static str>),
}

/// Panics if the text is wrong, which is a fault of the dialect and not of its input.
pub(crate) fn compile(def: &'static OpDef, dialects: &[&'static Dialect]) -> Vec<Element> {
    let words = def.spec.syntax.split_whitespace();
    let arguments = |word: &'static str| word.split([':', ',']).skip(1);
    let mut shown = vec![SEGMENTS];
    for word in words.clone() {
        shown.extend(word.strip_prefix('$'));
        shown.extend(arguments(word).filter(|_| word.starts_with('~')));
    }
    let field = |name| def.field(name).unwrap_or_else(|| panic!("`{}` has no field `{name}`", def.name));
    let (mut elements, mut outer) = (Vec::new(), Vec::new());
    for word in words {
        let element = match word.split_at(1) {
            ("[", "[") => {
                outer.push(std::mem::take(&mut elements));
                continue;
            }
            ("]", "]") => Element::Optional(std::mem::replace(&mut elements, outer.pop().expect("an open group"))),
            ("_", "") => Element::Space,
            ("$", name) => Element::Field(field(name)),
            ("%", name) => Element::Types(field(name)),
            ("@", keyword) => Element::Attributes { keyword, shown: shown.clone() },
            ("~", call) => {
                let mut all = dialects.iter().flat_map(|dialect| dialect.directives);
                let directive = all.find(|directive| call.split(':').next() == Some(directive.name));
                Element::Directive(
                    directive.unwrap_or_else(|| panic!("no directive `{call}`")),
                    arguments(word).collect(),
                )
            }
            _ => Element::Literal(word),
        };
        elements.push(element);
    }
    elements
}

/// The field that decides whether an optional group is printed.
pub(crate) fn anchor(def: &'static OpDef, group: &[Element]) -> Option<&'static Field> {
    group.iter().find_map(|element| match element {
        Element::Field(field) | Element::Types(field) => Some(*field),
        Element::Directive(_, arguments) => def.field(arguments.first()?),
        _ => None,
    })
}
