//! What `!tbaa`, `!alias.scope` and `!noalias` say about two accesses.

use std::cell::RefCell;
use terrace_ir::{Attachments, Md, MdKind, Module};
use terrace_support::{IdVec, SmallVec};

/// Bounds the walks, since nothing else stops metadata from having a cycle.
const MAX_DEPTH: usize = 64;

thread_local! {
    /// Each set of attachments that this thread has read, and the module that they belong to.
    static READ: RefCell<(u64, TagTable)> = RefCell::default();
}

type TagTable = IdVec<Attachments, Option<Box<Tags>>>;

struct Tags {
    access: Option<Access>,
    has_scopes: bool,
}

pub(crate) fn may_alias(module: &Module, first: Attachments, second: Attachments) -> bool {
    READ.with_borrow_mut(|(serial, read)| {
        if std::mem::replace(serial, module.serial) != module.serial {
            read.raw.clear();
        }
        for set in [first, second] {
            read.entry(set).get_or_insert_with(|| {
                let access = module.attachment(set, MdKind::TBAA).and_then(|node| Access::read(module, node));
                Box::new(Tags { access, has_scopes: module.attachment(set, MdKind::ALIAS_SCOPE).is_some() })
            });
        }
        let (Some(a), Some(b)) = (&read[first], &read[second]) else { return true };
        let are_apart =
            a.has_scopes && excludes(module, first, second) || b.has_scopes && excludes(module, second, first);
        !are_apart && a.access.as_ref().zip(b.access.as_ref()).is_none_or(|(a, b)| a.may_alias(b))
    })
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

/// An access of type `scalar`. Its path starts at the outermost type and goes through fields to ever more general
/// types, each with the access's offset in it.
struct Access {
    path: SmallVec<[(Md, u64); 6]>,
    scalar: Md,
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

impl Access {
    /// Only the format in which a type starts with its name is understood.
    fn read(module: &Module, node: Md) -> Option<Self> {
        let &[container, scalar, offset, ..] = module.md_operands(node) else { return None };
        module.md_string(*module.md_operands(container).first()?)?;
        let path = std::iter::successors(Some((container, number(module, offset)?)), |&place| field_at(module, place));
        Some(Self { path: path.take(MAX_DEPTH).collect(), scalar }).filter(|access| access.path.len() < MAX_DEPTH)
    }

    fn may_alias(&self, other: &Self) -> bool {
        let root = |access: &Self| access.path[access.path.len() - 1].0;
        self.reaches(other).or_else(|| other.reaches(self)).unwrap_or_else(|| root(self) != root(other))
    }

    /// If this access's path leads through the other's outermost type, whether the two then meet.
    fn reaches(&self, other: &Self) -> Option<bool> {
        let (container, other_offset) = other.path[0];
        let &(_, offset) = self.path.iter().find(|(ty, _)| *ty == container)?;
        Some(offset == other_offset || container == self.scalar || container == other.scalar)
    }
}
