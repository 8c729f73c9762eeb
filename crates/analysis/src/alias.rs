//! Whether two accesses can touch the same bytes: by offsets, by distinct objects, by escape, and by metadata.

use crate::{PointsTo, facts, object_size, pointer_step, split_pointer, type_tags};
use terrace_ir::*;
use terrace_support::{BitSet, IdVec, SmallVec};

/// How many phis and selects are searched for the one object behind them.
const MAX_MERGES: usize = 8;

/// The bytes that an access touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// The pointer without its constant offset.
    pub base: Value,
    pub offset: i64,
    /// `UNBOUNDED` for any part of the object, even before the pointer.
    pub size: u64,
    pub tags: Attachments,
}

impl Region {
    pub const UNBOUNDED: u64 = u64::MAX;

    #[inline]
    pub fn new(module: &Module, function: &Function, pointer: Value, size: u64, tags: Attachments) -> Self {
        let (base, offset) = split_pointer(module, function, pointer);
        Self { base, offset, size: if size > i64::MAX as u64 { Self::UNBOUNDED } else { size }, tags }
    }

    /// What a load or store accesses.
    #[inline]
    pub fn of_access(module: &Module, function: &Function, inst: Inst) -> Self {
        let (pointer, ty) = match function.opcode(inst) {
            Opcode::Store => (function.operand(inst, 1), function.type_of(module, function.operand(inst, 0))),
            _ => (function.operand(inst, 0), function.ty(inst)),
        };
        let size = if module.has_scalable_size(ty) { Self::UNBOUNDED } else { module.store_size(ty) };
        Self::new(module, function, pointer, size, function.attachments(inst))
    }

    /// What a copy or a fill accesses through its argument number `index`.
    pub fn of_transfer(module: &Module, function: &Function, inst: Inst, index: usize) -> Self {
        let size = module.as_u64(function.operand(inst, 2)).unwrap_or(Self::UNBOUNDED);
        Self::new(module, function, function.operand(inst, index), size, Attachments::NONE)
    }

    /// Where `inner` starts in this region, if it lies wholly inside.
    #[inline]
    pub fn offset_of(&self, inner: &Self) -> Option<u64> {
        let start = inner.offset.wrapping_sub(self.offset) as u64;
        (self.base == inner.base && self.size != Self::UNBOUNDED && start.checked_add(inner.size)? <= self.size)
            .then_some(start)
    }
}

/// The value of a `memory` attribute: a bit for reading and one for writing, for each kind of location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryEffects(pub u64);

impl MemoryEffects {
    pub const READS: u64 = 0x555;
    pub const WRITES: u64 = 0xAAA;
    pub const ARGUMENTS: u64 = 0b11;
    pub const INACCESSIBLE: u64 = 0b11 << 2;
    pub const ERRNO: u64 = 0b11 << 4;
    pub const OTHER: u64 = 0b11 << 6;
    pub const ALL: u64 = Self::READS | Self::WRITES;

    pub fn of_call(module: &Module, function: &Function, call: Inst) -> Self {
        Self(u64::from(function.call_traits(module, call).memory) & Self::ALL)
    }
}

/// What an instruction reads, or what it writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Footprint {
    Nothing,
    Region(Region),
    /// What the call's pointer arguments lead to, and the other kinds of location that are set.
    Call {
        call: Inst,
        effects: MemoryEffects,
        writes: bool,
    },
    /// All that another thread or function could reach.
    Shared,
    Everything,
}

impl Footprint {
    #[inline]
    pub fn written_by(module: &Module, function: &Function, inst: Inst) -> Self {
        let op = function.op(inst);
        let may_write = matches!(op.opcode.class(), Class::Memory | Class::Call | Class::Pad)
            || matches!(op.opcode, Opcode::Invoke | Opcode::CallBr | Opcode::CatchRet | Opcode::Low);
        if !may_write || op.opcode == Opcode::Load && op.is_simple_access() {
            return Self::Nothing;
        }
        Self::of(module, function, inst, true)
    }

    pub fn read_by(module: &Module, function: &Function, inst: Inst) -> Self {
        Self::of(module, function, inst, false)
    }

    #[inline]
    fn of(module: &Module, function: &Function, inst: Inst, writes: bool) -> Self {
        let op = function.op(inst);
        let whole = |index| {
            Self::Region(Region::new(
                module,
                function,
                function.operand(inst, index),
                Region::UNBOUNDED,
                Attachments::NONE,
            ))
        };
        match op.opcode {
            Opcode::Load | Opcode::Store if op.atomicity().ordering <= Ordering::Unordered => {
                let touches = writes == (op.opcode == Opcode::Store) || op.flags.contains(Flags::VOLATILE);
                if touches { Self::Region(Region::of_access(module, function, inst)) } else { Self::Nothing }
            }
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => {
                let direction = if writes { MemoryEffects::WRITES } else { MemoryEffects::READS };
                let traits = function.call_traits(module, inst);
                let effects = (u64::from(traits.memory) | u64::from(traits.copies_argument))
                    & direction
                    & !MemoryEffects::INACCESSIBLE;
                if effects == 0 {
                    Self::Nothing
                } else {
                    Self::Call { call: inst, effects: MemoryEffects(effects), writes }
                }
            }
            Opcode::Intrinsic => match (op.intrinsic(), op.intrinsic().map(Intrinsic::kind)) {
                (Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd), _) if writes => whole(0),
                (Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd), _) => Self::Nothing,
                (_, Some(IntrinsicKind::Pure | IntrinsicKind::Hint)) => Self::Nothing,
                (_, Some(IntrinsicKind::Copy | IntrinsicKind::Fill)) if writes => {
                    Self::Region(Region::of_transfer(module, function, inst, 0))
                }
                (_, Some(IntrinsicKind::Copy)) => Self::Region(Region::of_transfer(module, function, inst, 1)),
                (_, Some(IntrinsicKind::Fill)) => Self::Nothing,
                _ => Self::Everything,
            },
            Opcode::Load | Opcode::Store | Opcode::Fence | Opcode::CmpXchg | Opcode::AtomicRmw => Self::Shared,
            Opcode::VaArg | Opcode::CatchPad | Opcode::CatchRet | Opcode::Low => Self::Everything,
            _ => Self::Nothing,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// A stack slot, a new allocation or a `noalias` argument: no other pointer leads there unless it escapes.
    Local,
    Global,
    Argument,
    /// Can reach only what has escaped.
    Outside,
    Unknown,
}

/// Alias queries on one function. It may be kept across edits that preserve the meaning of each value.
#[derive(Default)]
pub struct Aliases {
    objects: IdVec<Inst, Value>,
    /// The local objects that escape, and how many instructions there were when that was found.
    escapes: Option<(BitSet<Inst>, usize)>,
    points_to: Option<PointsTo>,
}

impl Aliases {
    pub fn with(points_to: Option<PointsTo>) -> Self {
        Self { points_to, ..Self::default() }
    }

    /// The pointer that `pointer` is based on, through offsets and through merges of one object.
    pub fn object(&mut self, module: &Module, function: &Function, pointer: Value) -> Value {
        let root = self.root(module, function, pointer);
        let is_merge = |value: Value| {
            value.as_inst().filter(|&inst| matches!(function.opcode(inst), Opcode::Phi | Opcode::Select))
        };
        let Some(merge) = is_merge(root) else { return root };
        if let Some(known) = self.remembered(function, merge) {
            return known;
        }
        let (mut merges, mut next, mut only): (SmallVec<[Inst; MAX_MERGES]>, _, _) =
            ([merge].into_iter().collect(), 0, None);
        'search: while let Some(&current) = merges.get(next) {
            next += 1;
            let skipped = usize::from(function.opcode(current) == Opcode::Select);
            for operand in function.operands(current).skip(skipped).filter(|operand| operand.as_block().is_none()) {
                let source = self.root(module, function, operand);
                match is_merge(source) {
                    Some(other) if merges.contains(&other) => {}
                    Some(other) if merges.len() < MAX_MERGES => merges.push(other),
                    None if *only.get_or_insert(source) == source => {}
                    _ => {
                        only = None;
                        break 'search;
                    }
                }
            }
        }
        *self.objects.entry(merge) = only.unwrap_or(root);
        only.unwrap_or(root)
    }

    fn remembered(&self, function: &Function, inst: Inst) -> Option<Value> {
        self.objects.get_or_default(inst).some().filter(|&known| function.resolve(known) == known)
    }

    /// Takes away all offsets. Long chains are remembered, so that each is walked once.
    fn root(&mut self, module: &Module, function: &Function, pointer: Value) -> Value {
        let mut root = function.resolve(pointer);
        let mut passed: SmallVec<[Inst; 4]> = SmallVec::new();
        loop {
            let Some(inst) = root.as_inst() else {
                root = module.split_offset(root).0;
                break;
            };
            if !matches!(function.opcode(inst), Opcode::PtrAdd | Opcode::Gep) || !function.ty(inst).is_ptr() {
                break;
            }
            passed.push(inst);
            root = self.remembered(function, inst).unwrap_or_else(|| function.operand(inst, 0));
        }
        if passed.len() > 3 {
            passed.into_iter().for_each(|inst| *self.objects.entry(inst) = root);
        }
        root
    }

    fn origin(&self, module: &Module, function: &Function, object: Value) -> Origin {
        let Some(inst) = object.as_inst() else {
            let is_object = |id| matches!(module.global(id).kind, GlobalKind::Variable(_) | GlobalKind::Function(_));
            return if object.as_global().is_some_and(is_object) { Origin::Global } else { Origin::Outside };
        };
        match function.opcode(inst) {
            Opcode::Alloca => Origin::Local,
            Opcode::Arg => {
                let set = function.attrs(module, AttrPlace::Param(inst.0 as usize));
                if set.has(Attr::NoAlias) || set.has(Attr::ByVal) { Origin::Local } else { Origin::Argument }
            }
            Opcode::Call | Opcode::Invoke if function.call_traits(module, inst).returns_new_object => Origin::Local,
            Opcode::Load | Opcode::Call | Opcode::Invoke => Origin::Outside,
            // The search for escapes did not see what flows into a newer instruction.
            _ if self.escapes.as_ref().is_some_and(|&(_, seen)| inst.0 as usize >= seen) => Origin::Unknown,
            _ => Origin::Outside,
        }
    }

    /// Whether `object` belongs to this call of the function, and nothing outside ever learns its address.
    pub fn is_private(&mut self, module: &Module, function: &Function, object: Value) -> bool {
        let Some(inst) = object.as_inst().filter(|_| self.origin(module, function, object) == Origin::Local) else {
            return false;
        };
        !self.escapes(module, function, inst)
    }

    /// Whether a pointer based on `object` may be kept or passed on where this analysis cannot follow it.
    pub fn escapes(&mut self, module: &Module, function: &Function, object: Inst) -> bool {
        if self.escapes.is_none() {
            let users = (0..function.inst_capacity() as u32).map(Inst).filter(|&user| function.has_inst(user));
            self.find_escapes(module, function, users, |_, _| {});
        }
        self.escapes.as_ref().is_none_or(|(escaping, seen)| escaping.contains(object) || object.0 as usize >= *seen)
    }

    /// From now on, queries are about points from which `object` is yet to escape.
    pub fn assume_no_escape_yet(&mut self, object: Inst) {
        if let Some((escaping, _)) = &mut self.escapes {
            escaping.remove(object);
        }
    }

    /// `users` are all instructions that can run. `found` gets each object that escapes, and the first user to let it.
    pub fn find_escapes(
        &mut self,
        module: &Module,
        function: &Function,
        users: impl Iterator<Item = Inst>,
        mut found: impl FnMut(Inst, Inst),
    ) {
        let mut escaping = BitSet::with_capacity(function.inst_capacity());
        for user in users {
            let op = function.op(user);
            let is_plain = !op.flags.contains(Flags::VOLATILE) && op.extra == 0;
            let operands = match (op.opcode, op.intrinsic().map(Intrinsic::kind)) {
                (Opcode::Load, _) if is_plain => continue,
                _ if op.opcode.is_binary() || matches!(op.opcode, Opcode::Br | Opcode::CondBr | Opcode::Switch) => {
                    continue;
                }
                (Opcode::Phi, _) if !op.ty.is_ptr() => continue,
                (Opcode::PtrAdd | Opcode::Gep, _) if op.ty.is_ptr() => continue,
                (Opcode::ICmp, _) | (_, Some(IntrinsicKind::Copy | IntrinsicKind::Fill | IntrinsicKind::Marker)) => {
                    continue;
                }
                (Opcode::Store, _) if is_plain => 1,
                _ => usize::MAX,
            };
            for (index, operand) in function.operands(user).enumerate().take(operands) {
                if !operand
                    .as_inst()
                    .is_some_and(|inst| function.ty(inst).is_ptr() && function.opcode(inst) != Opcode::Load)
                {
                    continue;
                }
                let Some(object) = self.object(module, function, operand).as_inst() else { continue };
                let is_kept = match op.opcode {
                    _ if escaping.contains(object) || matches!(function.opcode(object), Opcode::Load | Opcode::Phi) => {
                        false
                    }
                    Opcode::Phi | Opcode::Select => self.object(module, function, user.into()) != object.into(),
                    Opcode::Call | Opcode::Invoke if index > 0 => {
                        let sets = function.call_attr_sets(module, user, AttrPlace::Param(index - 1));
                        !sets.iter().any(|set| set.keeps_no_provenance() || set.has(Attr::ByVal))
                    }
                    _ => true,
                };
                if is_kept {
                    escaping.insert(object);
                    found(object, user);
                }
            }
        }
        self.escapes = Some((escaping, function.inst_capacity()));
    }

    /// A value that both regions are based on must be the same for both, as it is within one iteration of its loop.
    pub fn may_alias(&mut self, module: &Module, function: &Function, first: &Region, second: &Region) -> bool {
        let bounded = first.size != Region::UNBOUNDED && second.size != Region::UNBOUNDED;

        if first.base == second.base {
            let distance = second.offset.wrapping_sub(first.offset);
            let distance = module.wrap_offset(distance, || function.type_of(module, first.base)) as u64;
            return !bounded || distance < first.size || distance.wrapping_neg() < second.size;
        }
        if first.tags != second.tags
            && first.tags.some().and(second.tags.some()).is_some()
            && !type_tags::may_alias(module, first.tags, second.tags)
        {
            return false;
        }
        let objects = [self.object(module, function, first.base), self.object(module, function, second.base)];
        if objects[0] == objects[1] {
            return !bounded || spans_overlap(module, function, first, second);
        }
        if self.points_to.as_ref().is_some_and(|sets| !sets.may_alias(objects[0], objects[1])) {
            return false;
        }
        let too_small = |object, access: &Region| {
            access.size != Region::UNBOUNDED
                && object_size(module, function, object).is_some_and(|size| size < access.size)
        };
        match objects.map(|object| self.origin(module, function, object)) {
            [Origin::Local | Origin::Global, Origin::Local | Origin::Global] => false,
            [Origin::Local, Origin::Argument] | [Origin::Argument, Origin::Local] => false,
            [Origin::Local, Origin::Outside] if self.is_private(module, function, objects[0]) => false,
            [Origin::Outside, Origin::Local] if self.is_private(module, function, objects[1]) => false,
            [Origin::Local | Origin::Global, _] => !too_small(objects[0], second),
            [_, Origin::Local | Origin::Global] => !too_small(objects[1], first),
            _ => true,
        }
    }

    /// Whether `footprint` may include a byte of `region`.
    #[inline]
    pub fn touches(&mut self, module: &Module, function: &Function, footprint: &Footprint, region: &Region) -> bool {
        match *footprint {
            Footprint::Nothing => false,
            Footprint::Region(ref other) => self.may_alias(module, function, other, region),
            Footprint::Call { call, effects, writes } => {
                self.call_touches(module, function, call, effects, writes, region)
            }
            Footprint::Shared => {
                let object = self.object(module, function, region.base);
                !self.is_private(module, function, object)
            }
            Footprint::Everything => true,
        }
    }

    fn call_touches(
        &mut self,
        module: &Module,
        function: &Function,
        call: Inst,
        effects: MemoryEffects,
        writes: bool,
        region: &Region,
    ) -> bool {
        let object = self.object(module, function, region.base);
        if writes
            && object
                .as_global()
                .and_then(|id| module.global(id).as_variable())
                .is_some_and(|variable| variable.constant)
        {
            return false;
        }
        let may_be_errno = || {
            matches!(region.size, 0..=4 | Region::UNBOUNDED) && function.defined_by(object, Opcode::Alloca).is_none()
        };
        let reaches_unnamed = effects.0 & !(MemoryEffects::ARGUMENTS | MemoryEffects::ERRNO) != 0
            || effects.0 & MemoryEffects::ERRNO != 0 && may_be_errno();
        if object == call.into() || reaches_unnamed && !self.is_private(module, function, object) {
            return true;
        }
        let harmless = if writes {
            [Attr::ReadNone, Attr::ReadOnly, Attr::ByVal]
        } else {
            [Attr::ReadNone, Attr::WriteOnly, Attr::WriteOnly]
        };
        effects.0 & MemoryEffects::ARGUMENTS != 0
            && function.call_args(module, call).enumerate().any(|(index, argument)| {
                let reached = Region { base: argument, offset: 0, size: Region::UNBOUNDED, tags: Attachments::NONE };
                function.type_of(module, argument).scalar().is_ptr()
                    && self.may_alias(module, function, &reached, region)
                    && !function
                        .call_attr_sets(module, call, AttrPlace::Param(index))
                        .iter()
                        .any(|set| harmless.iter().any(|&attr| set.has(attr)))
            })
    }
}

/// Compares two regions of one object by the ranges of their variable offsets.
fn spans_overlap(module: &Module, function: &Function, first: &Region, second: &Region) -> bool {
    let span = |region: &Region| {
        let (mut root, mut start, mut end) = (
            function.resolve(region.base),
            i128::from(region.offset),
            i128::from(region.offset) + i128::from(region.size),
        );
        for _ in 0..4 {
            let Some((base, constant)) = pointer_step(module, function, root) else { break };
            let (min, max) = match (constant, function.defined_by(root, Opcode::PtrAdd)) {
                (Some(offset), _) => (offset, offset),
                (None, Some(step)) => facts(module, function, function.operand(step, 1)).range.signed(),
                (None, None) => break,
            };
            (root, start, end) = (base, start + i128::from(min), end + i128::from(max));
        }
        (root, start, end)
    };
    let ((root, start, end), (other_root, other_start, other_end)) = (span(first), span(second));
    let limit = 1i128 << (module.scalar_bits(function.type_of(module, root)) - 1);
    let may_wrap = start.min(other_start) < -limit || end.max(other_end) > limit;

    root != other_root || may_wrap || start < other_end && other_start < end
}
