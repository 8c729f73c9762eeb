//! Turns the locations of a function's instructions into line rows, and into the ranges of its inlined calls.

use super::ModuleEmitter;
use terrace_ir::{Function, Location, Md, MdKind};
use terrace_mc::{FileId, Label, Line, LineFlags, Stream};
use terrace_support::HashMap;

/// The function itself, or a call that was inlined into it.
pub(super) struct Instance {
    pub subprogram: Md,
    pub call: Option<(FileId, Location)>,
    parent: usize,
    depth: usize,
    pub children: Vec<usize>,
    pub ranges: Vec<(Label, Label)>,
}

pub(super) struct Locations {
    /// The first is the function itself.
    pub instances: Vec<Instance>,
    /// By the location of the call, and the callee.
    known_instances: HashMap<(Md, Md), usize>,
    /// The file and subprogram of each scope.
    scopes: HashMap<Md, (FileId, Md)>,
    current: usize,
    last: Location,
    last_row: Line,
    /// Flags that wait for an instruction with a location.
    pending: LineFlags,
}

impl Locations {
    /// Emits the function's first row, if it has debug information.
    pub fn start(emitter: &ModuleEmitter, stream: &mut Stream, function: &Function) -> Option<Self> {
        let module = emitter.module;
        let subprogram = emitter.facts.unit.and(module.attachment(function.own_attachments, MdKind::DBG))?;
        let line = ["scopeLine", "line"]
            .iter()
            .map(|field| module.debug_number(subprogram, field) as u32)
            .find(|&line| line != 0);
        let row =
            Line { file: emitter.file_of(subprogram), line: line.unwrap_or(0), column: 0, flags: LineFlags::STATEMENT };
        stream.line(row);
        let itself = Instance { subprogram, call: None, parent: 0, depth: 0, children: Vec::new(), ranges: Vec::new() };
        Some(Self {
            instances: vec![itself],
            known_instances: HashMap::default(),
            scopes: HashMap::default(),
            current: 0,
            last: Location::default(),
            last_row: row,
            pending: LineFlags::empty(),
        })
    }

    pub fn locate(
        &mut self,
        emitter: &ModuleEmitter,
        stream: &mut Stream,
        location: Option<&Location>,
        flags: LineFlags,
    ) {
        self.pending |= flags;
        let Some(&location) = location.filter(|&&location| location != self.last || !self.pending.is_empty()) else {
            return;
        };
        let mut row = Line { line: location.line, column: location.column, flags: LineFlags::empty(), ..self.last_row };
        if (location.scope, location.inlined_at) != (self.last.scope, self.last.inlined_at) {
            row.file = self.scope(emitter, location.scope).0;
            let instance = self.instance(emitter, location);
            if instance != self.current {
                self.enter(instance, stream.here());
            }
        }
        self.last = location;
        let starts_line = (row.file, row.line) != (self.last_row.file, self.last_row.line);
        if row.line != 0 {
            row.flags = std::mem::take(&mut self.pending);
            row.flags.set(LineFlags::STATEMENT, starts_line || !row.flags.is_empty());
        }
        if starts_line || row.column != self.last_row.column || !row.flags.is_empty() {
            stream.line(row);
            self.last_row = row;
        }
    }

    /// Ends the ranges of the calls that are left at `here`, and starts those of the calls that are entered.
    pub fn enter(&mut self, instance: usize, here: Label) {
        let (mut left, mut entered) = (std::mem::replace(&mut self.current, instance), instance);
        while left != entered {
            if self.instances[left].depth >= self.instances[entered].depth {
                if let Some(range) = self.instances[left].ranges.last_mut() {
                    range.1 = here;
                }
                left = self.instances[left].parent;
            } else {
                self.instances[entered].ranges.push((here, here));
                entered = self.instances[entered].parent;
            }
        }
    }

    fn scope(&mut self, emitter: &ModuleEmitter, scope: Md) -> (FileId, Md) {
        let find = || (emitter.file_of(scope), emitter.module.subprogram_of(scope).unwrap_or(Md::NONE));
        *self.scopes.entry(scope).or_insert_with(find)
    }

    fn instance(&mut self, emitter: &ModuleEmitter, mut location: Location) -> usize {
        let module = emitter.module;
        let mut missing = Vec::new();
        let mut parent = 0;
        // Malformed locations may form a cycle.
        while let Some(&call) =
            module.md_location(location.inlined_at).filter(|_| missing.len() < module.metadata_count())
        {
            let key = (location.inlined_at, self.scope(emitter, location.scope).1);
            if let Some(&known) = self.known_instances.get(&key) {
                parent = known;
                break;
            }
            missing.push((key, call));
            location = call;
        }
        for (key, call) in missing.into_iter().rev() {
            let (index, depth) = (self.instances.len(), self.instances[parent].depth + 1);
            let call = Some((self.scope(emitter, call.scope).0, call));
            self.instances.push(Instance {
                subprogram: key.1,
                call,
                parent,
                depth,
                children: Vec::new(),
                ranges: Vec::new(),
            });
            self.instances[parent].children.push(index);
            self.known_instances.insert(key, index);
            parent = index;
        }
        parent
    }
}
