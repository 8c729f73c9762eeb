//! What `!tbaa`, `!alias.scope` and `!noalias` say about two accesses.

use terrace_ir::{Attachments, Md, MdKind, Module};

/// Bounds the walks, since nothing else stops metadata from having a cycle.
const MAX_DEPTH: usize = 64;

pub(crate) fn may_alias(module: &Module, first: Attachments, second: Attachments) -> bool {
    let tag = |set| Tag::read(module, module.attachment(set, MdKind::TBAA)?);
    let types_allow = tag(first).zip(tag(second)).is_none_or(|(first, second)| first.may_alias(module, second));
    types_allow && !excludes(module, first, second) && !excludes(module, second, first)
}

/// Whether, in some domain, all scopes of `access` are in the `!noalias` list of `other`.
fn excludes(module: &Module, access: Attachments, other: Attachments) -> bool {
    let list = |set, kind| module.attachment(set, kind).map_or(&[][..], |node| module.md_operands(node));
    let (scopes, excluded) = (list(access, MdKind::ALIAS_SCOPE), list(other, MdKind::NOALIAS));
    let domain = |scope: &Md| module.md_operands(*scope).get(1);
    scopes.len().max(excluded.len()) <= MAX_DEPTH
        && scopes
            .iter()
            .any(|one| scopes.iter().filter(|scope| domain(scope) == domain(one)).all(|scope| excluded.contains(scope)))
}

/// An access of type `scalar`, at `offset` in an object of type `container`.
#[derive(Clone, Copy)]
struct Tag {
    container: Md,
    scalar: Md,
    offset: u64,
}

fn number(module: &Module, node: Md) -> Option<u64> {
    module.as_u64(module.md_constant(node)?)
}

/// The field of a type that holds `offset`, and the offset in it. A scalar's one field is its more general type.
fn field_at(module: &Module, (ty, offset): (Md, u64)) -> Option<(Md, u64)> {
    let fields = module.md_operands(ty).get(1..)?.chunks(2);
    let starts = fields.map(|field| (field[0], field.get(1).and_then(|&start| number(module, start)).unwrap_or(0)));
    starts.take_while(|&(_, start)| start <= offset).last().map(|(field, start)| (field, offset - start))
}

fn descent(module: &Module, ty: Md, offset: u64) -> impl Iterator<Item = (Md, u64)> {
    std::iter::successors(Some((ty, offset)), |&place| field_at(module, place)).take(MAX_DEPTH)
}

impl Tag {
    /// Only the format in which a type starts with its name is understood.
    fn read(module: &Module, node: Md) -> Option<Self> {
        let &[container, scalar, offset, ..] = module.md_operands(node) else { return None };
        module.md_string(*module.md_operands(container).first()?)?;
        Some(Self { container, scalar, offset: number(module, offset)? })
    }

    fn may_alias(self, module: &Module, other: Self) -> bool {
        let root = |tag: Self| descent(module, tag.scalar, 0).last();
        let too_deep = |tag: Self| descent(module, tag.container, tag.offset).count() == MAX_DEPTH;
        let verdict = self.reaches(module, other).or_else(|| other.reaches(module, self));
        verdict.unwrap_or_else(|| root(self) != root(other) || too_deep(self) || too_deep(other))
    }

    /// If this access's path leads through the other's container, whether the two then meet.
    fn reaches(self, module: &Module, other: Self) -> Option<bool> {
        let (ty, offset) = descent(module, self.container, self.offset).find(|&(ty, _)| ty == other.container)?;
        Some(offset == other.offset || ty == self.scalar || other.container == other.scalar)
    }
}
