//! Reads a function's debug records, and says which machine value each gives to which variable.

use super::FunctionDebug;
use super::expression::{Meaning, Spot};
use super::scopes::ScopeId;
use crate::Low;
use terrace_analysis::debug_expressions::{ARGUMENT, Words, look_through, split_fragment};
use terrace_ir::*;
use terrace_machine::{Binding, MInst, MachineFunction, Place, Recipe, Source, Stay, Tracked};
use terrace_support::{HashMap, IdVec, SmallVec, id};

id!(pub(super) VariableId, "variable");

/// An instruction that has records before it, and the machine instruction at which its code starts.
pub type Anchor = (Inst, MInst);

/// An offset and a size in bits; `None` for the whole variable.
pub(super) type Fragment = Option<(u64, u64)>;

/// What a target knows of values once it has selected a function's instructions. Asking changes no code.
pub trait ValuePlaces {
    fn machine(&self) -> &MachineFunction;

    /// The virtual register or the recipe that stands for a value, if any does.
    fn place_of(&mut self, value: Value) -> Option<Place>;

    /// The real register in which an argument comes, or a recipe for it if it comes on the stack.
    fn incoming_place(&mut self, arg: Inst) -> Option<Place>;
}

pub(super) struct Variable {
    pub node: Md,
    pub scope: ScopeId,
    /// The parts that are in one place throughout.
    pub fixed: SmallVec<[(Fragment, u32, Place); 1]>,
    /// The parts that move.
    pub tracked: SmallVec<[(Fragment, Tracked); 1]>,
}

#[derive(Default)]
pub struct Variables {
    pub bindings: Vec<Binding>,
    /// For each tracked part, the last instruction of its scope.
    pub last_uses: IdVec<Tracked, MInst>,
    pub(super) all: IdVec<VariableId, Variable>,
    /// By the variable's node and the call that it is inlined at; `NONE` if its scope has no code.
    pub(super) known: HashMap<(Md, Md), VariableId>,
    pub(super) meanings: Vec<Meaning>,
    pub(super) stays: Vec<Stay>,
    /// What the target says of each place that a variable is ever in.
    pub(super) spots: HashMap<Place, Option<Spot>>,
}

impl Variables {
    /// Takes the outcome of tracking, once the frame is known.
    pub fn settle(&mut self, stays: Vec<Stay>, describe: impl Fn(Place) -> Option<Spot>) {
        let fixed = self.all.raw.iter().flat_map(|variable| &variable.fixed).map(|part| part.2);
        for place in stays.iter().map(|stay| stay.place).chain(fixed) {
            self.spots.entry(place).or_insert_with(|| describe(place));
        }
        self.stays = stays;
    }
}

struct Reader<'a, P> {
    module: &'a Module,
    function: &'a Function,
    places: &'a mut P,
    variables: Variables,
    numbers: HashMap<Meaning, u32>,
    /// The last instruction of each scope; `None` if it has no code.
    scope_ends: IdVec<ScopeId, Option<MInst>>,
}

/// Without machine instructions no scope has an end, so nothing is tracked. A recipe has the number of its value.
struct Settled<F>(MachineFunction, F);

impl<F: Fn(Inst) -> Option<Spot>> ValuePlaces for Settled<F> {
    fn machine(&self) -> &MachineFunction {
        &self.0
    }

    fn place_of(&mut self, value: Value) -> Option<Place> {
        value.as_inst().filter(|&inst| self.1(inst).is_some()).map(|inst| Place::Recipe(Recipe(inst.0)))
    }

    fn incoming_place(&mut self, _: Inst) -> Option<Place> {
        None
    }
}

impl FunctionDebug {
    pub fn read_declared_variables(
        &mut self,
        module: &Module,
        function: &Function,
        blocks: &[Block],
        spot_of: impl Fn(Inst) -> Option<Spot>,
    ) -> Variables {
        let insts = blocks.iter().flat_map(|&block| function.insts(block));
        let anchors: Vec<Anchor> =
            insts.filter(|&inst| function.records(inst).next().is_some()).map(|inst| (inst, MInst(0))).collect();
        let mut variables = self.read_variables(module, function, &anchors, &mut Settled(Default::default(), &spot_of));
        variables
            .settle(Vec::new(), |place| if let Place::Recipe(number) = place { spot_of(Inst(number.0)) } else { None });
        variables
    }

    pub fn read_variables(
        &mut self,
        module: &Module,
        function: &Function,
        anchors: &[Anchor],
        places: &mut impl ValuePlaces,
    ) -> Variables {
        if anchors.is_empty() {
            return Variables::default();
        }
        let mut scope_ends = IdVec::new();
        for (inst, data) in places.machine().insts.iter() {
            if let Some(scope) = self.scopes.of_loc(module, function, Loc(data.loc)) {
                *scope_ends.entry(scope) = Some(inst);
            }
        }
        scope_ends.raw.resize(self.scopes.all.len(), None);
        for (scope, data) in self.scopes.all.iter().skip(1).rev() {
            scope_ends[data.parent] = scope_ends[data.parent].max(scope_ends[scope]);
        }
        scope_ends.raw[0] = places.machine().insts.ids().next_back();

        let mut reader = Reader {
            module,
            function,
            places,
            variables: Variables::default(),
            numbers: HashMap::default(),
            scope_ends,
        };
        for &(inst, start) in anchors {
            for record in function.records(inst).filter(|record| record.kind != RecordKind::Label) {
                let inlined_at = function.location(record.loc).map_or(Md::NONE, |location| location.inlined_at);
                let Variables { all, known, .. } = &mut reader.variables;
                let variable = *known.entry((record.variable, inlined_at)).or_insert_with(|| {
                    let scope = self.scopes.find(module, module.debug_reference(record.variable, "scope"), inlined_at);
                    let new = |scope| Variable {
                        node: record.variable,
                        scope,
                        fixed: SmallVec::new(),
                        tracked: SmallVec::new(),
                    };
                    scope.map_or(VariableId::NONE, |scope| all.push(new(scope)))
                });
                if variable != VariableId::NONE {
                    reader.read(
                        record,
                        variable,
                        start,
                        function.block_of(inst) == Function::ENTRY && inlined_at == Md::NONE,
                    );
                }
            }
        }
        reader.variables
    }
}

impl<P: ValuePlaces> Reader<'_, P> {
    fn read(&mut self, record: &DebugRecord, variable: VariableId, inst: MInst, may_be_parameter: bool) {
        let (module, function) = (self.module, self.function);
        let (words, fragment) = split_fragment(module.debug_node(record.expression).map_or(&[], DebugNode::expression));
        let (value, words) = match (&record.values[..], words, record.kind) {
            (&[value], [ARGUMENT, 0, rest @ ..], _) => (value, rest),
            (&[value], ..) | (&[value, _], _, RecordKind::Assign { .. }) if !record.is_list => (value, words),
            _ => return self.bind(variable, fragment, inst, None),
        };
        let value = function.resolve(value);
        // An integer that was too wide for one register is in several.
        if let Some(pack) =
            value.as_inst().filter(|&pack| Low::of(function.op(pack)) == Some(Low::Pack) && function.ty(pack).is_int())
            && words.is_empty()
        {
            let mut offset = fragment.map_or(0, |fragment| fragment.0);
            let end = offset.saturating_add(function.ty(pack).width().into());
            for part in function.operands(pack) {
                let size = module.size_in_bits(function.type_of(module, part)).min(end - offset);
                let found = self.find(part, words, false);
                self.bind(variable, Some((offset, size)), inst, found);
                offset += size;
            }
            return;
        }
        let is_declared = record.kind == RecordKind::Declare;
        let found = self.find(value, words, is_declared);
        let own = &self.variables.all[variable];
        let is_first = may_be_parameter && own.tracked.iter().all(|part| part.0 != fragment);
        let is_parameter = is_first && module.debug_number(own.node, "arg") != 0;
        let incoming = function
            .defined_by(value, Opcode::Arg)
            .filter(|_| is_parameter)
            .and_then(|arg| self.places.incoming_place(arg));
        let found = match (incoming, found) {
            (Some(place), _) => {
                let (meaning, size) = (self.number(words.into(), is_declared), self.size_of(value));
                if let Place::Reg(reg) = place {
                    self.bind(variable, fragment, inst, Some((Source::Incoming(reg), meaning, size)));
                    if found.is_none() {
                        return;
                    }
                    found
                } else {
                    Some((Source::Value(place), meaning, size))
                }
            }
            (None, found) => found,
        };
        match found {
            Some((Source::Value(place @ Place::Recipe(_)), meaning, _)) if is_declared => {
                let fixed = &mut self.variables.all[variable].fixed;
                if !fixed.iter().any(|part| overlap(part.0, fragment)) {
                    fixed.push((fragment, meaning, place));
                }
            }
            found => self.bind(variable, fragment, inst, found),
        }
    }

    fn size_of(&self, value: Value) -> u8 {
        self.module.store_size(self.function.type_of(self.module, value)).min(64) as u8
    }

    /// A machine value from which the variable can be computed, how, and that value's size.
    fn find(&mut self, mut value: Value, words: &[u64], is_address: bool) -> Option<(Source, u32, u8)> {
        let mut words = Words::from(words);
        // Steps without operations, such as casts of pointers, may form a circle in code that was deleted.
        for _ in 0..16 {
            if matches!(value.kind(), ValueKind::Metadata(_)) || self.module.is_undef_or_poison(value) {
                break;
            }
            if let Some(place) = self.places.place_of(value) {
                return Some((Source::Value(place), self.number(words, is_address), self.size_of(value)));
            }
            (value, words) = look_through(self.module, self.function, value.as_inst()?, &words, is_address)?;
        }
        None
    }

    fn number(&mut self, words: Words, is_address: bool) -> u32 {
        *self.numbers.entry(Meaning { words, is_address }).or_insert_with_key(|meaning| {
            self.variables.meanings.push(meaning.clone());
            self.variables.meanings.len() as u32 - 1
        })
    }

    fn bind(&mut self, variable: VariableId, fragment: Fragment, inst: MInst, found: Option<(Source, u32, u8)>) {
        let Variables { all, bindings, last_uses, .. } = &mut self.variables;
        let Variable { tracked, scope, .. } = &mut all[variable];
        let Some(end) = self.scope_ends[*scope] else { return };
        let own = tracked.iter().find(|part| part.0 == fragment).map(|part| part.1);
        let own = own.unwrap_or_else(|| {
            tracked.push((fragment, last_uses.push(end)));
            tracked[tracked.len() - 1].1
        });
        let (source, meaning, size) = found.unwrap_or((Source::Unknown, 0, 0));
        bindings.push(Binding { inst, variable: own, meaning, source, size });
        for &(_, other) in tracked.iter().filter(|part| part.1 != own && overlap(part.0, fragment)) {
            bindings.push(Binding { inst, variable: other, meaning: 0, source: Source::Unknown, size: 0 });
        }
    }
}

pub(super) fn overlap(first: Fragment, second: Fragment) -> bool {
    first.zip(second).is_none_or(|(first, second)| {
        first.0 < second.0.saturating_add(second.1) && second.0 < first.0.saturating_add(first.1)
    })
}
