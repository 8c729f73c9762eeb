//! Source locations and variable records. They sit beside the instructions, and count as no use and no cost.

use super::{Function, Position};
use crate::{Block, Inst, Location, Md, Module, Value};
use terrace_support::{IdVec, SmallVec, id};

id!(
    /// A [`Location`] in one function's table.
    pub Loc, "loc"
);
id!(RecordId, "record");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    Value,
    Declare,
    DeclareValue,
    /// The last of the record's values is the address.
    Assign {
        id: Md,
        address_expression: Md,
    },
    Label,
}

/// A `#dbg_*` record.
#[derive(Clone, Debug)]
pub struct DebugRecord {
    pub kind: RecordKind,
    /// The variable or label.
    pub variable: Md,
    pub expression: Md,
    /// A location that was dropped is the metadata `!{}`. Read these through [`Function::resolve`]. One that was deleted becomes poison at the next compaction.
    pub values: SmallVec<[Value; 2]>,
    /// Whether the values are written as a `DIArgList`.
    pub is_list: bool,
    pub loc: Loc,
}

/// The first and last record of a linked list.
#[derive(Clone, Copy, Debug, Default)]
struct RecordList(RecordId, RecordId);

/// Every column is empty in a function without debug information, and may be shorter than what it describes.
#[derive(Clone, Debug, Default)]
pub(super) struct DebugInfo {
    pub locations: IdVec<Loc, Location>,
    locs: IdVec<Inst, Loc>,
    records: IdVec<RecordId, (DebugRecord, RecordId)>,
    before: IdVec<Inst, RecordList>,
    /// Records that wait for their block's next instruction.
    trailing: IdVec<Block, RecordList>,
}

impl DebugInfo {
    fn list(&mut self, position: Position) -> &mut RecordList {
        match position {
            Position::Before(inst) => self.before.entry(inst),
            Position::End(block) => self.trailing.entry(block),
        }
    }

    fn join(&mut self, first: RecordList, second: RecordList) -> RecordList {
        match (first.1.some(), second.0.some()) {
            (Some(last), Some(next)) => {
                self.records[last].1 = next;
                RecordList(first.0, second.1)
            }
            (Some(_), None) => first,
            (None, _) => second,
        }
    }

    /// Moves the records at `from` in front of those at `to`.
    #[inline]
    pub fn move_records(&mut self, from: Position, to: Position) {
        if !self.records.is_empty() {
            let (moved, present) = (std::mem::take(self.list(from)), *self.list(to));
            *self.list(to) = self.join(moved, present);
        }
    }
}

impl Function {
    pub fn add_location(&mut self, location: Location) -> Loc {
        self.debug.locations.push(location)
    }

    #[inline]
    pub fn location(&self, loc: Loc) -> Option<&Location> {
        self.debug.locations.get(loc)
    }

    /// The function's name for a message, with the source file and line of `inst` if it has them.
    pub fn describe_place(&self, module: &Module, inst: Inst) -> String {
        let source = self.location(self.loc(inst)).map(|location| {
            let file = module.debug_text(module.debug_reference(location.scope, "file"), "filename");
            format!(" ({}:{})", String::from_utf8_lossy(file).escape_debug(), location.line)
        });
        format!("`@{}`{}", module.shown_name(self.id), source.unwrap_or_default())
    }

    /// The size of a table indexed by location.
    pub fn location_count(&self) -> usize {
        self.debug.locations.len()
    }

    #[inline]
    pub fn loc(&self, inst: Inst) -> Loc {
        self.debug.locs.get_or_default(inst)
    }

    #[inline]
    pub fn set_loc(&mut self, inst: Inst, loc: Loc) {
        if loc != self.loc(inst) {
            *self.debug.locs.entry(inst) = loc;
        }
    }

    #[inline]
    pub fn has_records(&self) -> bool {
        !self.debug.records.is_empty()
    }

    /// Adds a record after those that are at `position` already.
    pub fn add_record(&mut self, position: Position, record: DebugRecord) {
        let id = self.debug.records.push((record, RecordId::NONE));
        let present = *self.debug.list(position);
        *self.debug.list(position) = self.debug.join(present, RecordList(id, id));
    }

    /// Adds records before those that are at `position` already.
    pub fn prepend_records(&mut self, position: Position, records: impl IntoIterator<Item = DebugRecord>) {
        let later = std::mem::take(self.debug.list(position));
        records.into_iter().for_each(|record| self.add_record(position, record));
        let earlier = *self.debug.list(position);
        *self.debug.list(position) = self.debug.join(earlier, later);
    }

    /// The records just before `inst`, in order.
    pub fn records(&self, inst: Inst) -> impl Iterator<Item = &DebugRecord> {
        let first = self.debug.before.get_or_default(inst).0.some();
        std::iter::successors(first, |&id| self.debug.records[id].1.some()).map(|id| &self.debug.records[id].0)
    }

    /// Removes the records just before `inst`.
    pub fn take_records(&mut self, inst: Inst) -> Vec<DebugRecord> {
        let records: Vec<_> = self.records(inst).cloned().collect();
        if !records.is_empty() {
            self.debug.before[inst] = RecordList::default();
        }
        records
    }
}
