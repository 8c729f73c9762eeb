//! How a value of an illegal type is held in parts, and the instructions that only pass parts along.

use super::*;
use terrace_support::SmallVec;

/// A value with more parts than this is refused: each part is a register, and each copy of it an instruction.
const MAX_PARTS: u64 = 1 << 17;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Legal,
    /// A part for each field or element.
    Fields,
    /// An integer in this many parts of this type, lowest first. Bits past its width are unspecified.
    Words(u32, Type),
    /// A vector in this many registers of this type. Lanes past its length are unspecified.
    Registers(u32, Type),
    /// A part for each lane.
    Lanes,
    /// A vector of `i1`, whose one part is a mask with lanes of any width. It has this type in phis and calls.
    Mask(Type),
}

pub type Types = SmallVec<[Type; 4]>;

/// The legal values in which a call passes or returns one of type `ty`.
pub fn leaf_types(module: &Module, target: &dyn Lowering, ty: Type) -> Result<Types> {
    Legalizer::new(module, &mut Function::default(), target).leaf_types(ty)
}

impl Legalizer<'_> {
    #[inline]
    pub fn is_legal(&self, ty: Type) -> bool {
        if ty.is_int() {
            return matches!(ty.width(), 1 | 8 | 16 | 32 | 64);
        }
        ty.is_ptr() || ty.is_void() || self.shape(ty) == Shape::Legal && !ty.is_target() && ty != Type::X86_AMX
    }

    /// Whether this is a struct of legal values, which a call or a low operation can give in registers.
    pub(super) fn is_flat(&self, ty: Type) -> bool {
        ty.is_struct() && self.module.struct_type(ty).fields.iter().all(|&field| self.is_legal(field))
    }

    pub fn shape(&self, ty: Type) -> Shape {
        let (bits, lanes) = (self.module.scalar_bits(ty), ty.lanes());
        match ty {
            _ if ty.is_aggregate() => Shape::Fields,
            Type::PPC_FP128 => Shape::Words(2, Type::I64),
            Type::X86_FP80 if !self.peculiarities.has_x87 => Shape::Words(2, Type::I64),
            Type::FP128 if self.peculiarities.quads_in_words => Shape::Words(2, Type::I64),
            _ if ty.is_int() && !matches!(bits, 1 | 8 | 16 | 32 | 64) => {
                Shape::Words(bits.div_ceil(64), Type::int(bits.next_power_of_two().clamp(8, 64)))
            }
            _ if !ty.is_vector() => Shape::Legal,
            _ if ty == Type::vector(Type::I64, 1) && self.peculiarities.has_short_vectors => {
                Shape::Registers(1, self.register_for(Type::I64, 1))
            }
            _ if lanes == 1 || ty.is_scalable() || self.vector_bits == 0 => Shape::Lanes,
            _ if bits == 1 => Shape::Mask(ty.with_scalar(Type::int((128 / lanes.next_power_of_two()).clamp(8, 64)))),
            _ if !matches!(bits, 8 | 16 | 32 | 64) => Shape::Lanes,
            _ => match self.register_for(ty.scalar(), lanes) {
                register if register == ty => Shape::Legal,
                register => Shape::Registers(lanes.div_ceil(register.lanes()), register),
            },
        }
    }

    /// The narrowest legal vector that holds `lanes` elements, or else the widest.
    pub fn register_for(&self, element: Type, lanes: u32) -> Type {
        let bits = self.module.scalar_bits(element);
        Type::vector(element, (bits * lanes).next_power_of_two().clamp(128, self.vector_bits) / bits)
    }

    pub(super) fn part_types(&self, ty: Type) -> Types {
        let elements = 0..self.module.element_count(ty);
        match self.shape(ty) {
            Shape::Legal => [ty].into_iter().collect(),
            Shape::Fields | Shape::Lanes => elements.filter_map(|index| self.module.element_type(ty, index)).collect(),
            Shape::Words(count, part) | Shape::Registers(count, part) => (0..count).map(|_| part).collect(),
            Shape::Mask(mask) => [mask].into_iter().collect(),
        }
    }

    /// The legal types that `ty` comes to in the end.
    pub(super) fn leaf_types(&self, ty: Type) -> Result<Types> {
        if ty.is_aggregate() && self.module.alloc_size(ty).max(self.module.element_count(ty)) > MAX_PARTS {
            return Err(Diagnostic::unsupported(format!(
                "an aggregate value of more than {MAX_PARTS} bytes or elements"
            )));
        }
        match self.shape(ty) {
            Shape::Legal if ty.is_void() => Ok(Types::new()),
            Shape::Legal => Ok([ty].into_iter().collect()),
            _ => self.part_types(ty).into_iter().try_fold(Types::new(), |mut all, part| {
                all.extend(self.leaf_types(part)?);
                Ok(all)
            }),
        }
    }

    /// The parts of a constant, or of a value that the walk has visited.
    pub fn parts(&mut self, value: Value) -> Operands {
        if let Some(pack) = Low::Pack.defining(self.b.function, value) {
            return self.operand_list(pack);
        }
        let (module, ty) = (self.module, self.b.type_of(value));
        let types = self.part_types(ty).into_iter().zip(0u32..);
        match self.shape(ty) {
            Shape::Legal => [value].into_iter().collect(),
            _ if module.is_undef_or_poison(value) => types.map(|(part, _)| module.undef(part)).collect(),
            Shape::Fields => types.map(|(_, index)| self.b.extract_value(value, index)).collect(),
            Shape::Lanes => types.filter_map(|(_, index)| module.element(value, index.into())).collect(),
            Shape::Words(..) if ty.is_float() => {
                let bits = module.as_bits(value).expect("a float constant");
                types.map(|(part, index)| module.int(part, (bits >> (64 * index)) as i64)).collect()
            }
            Shape::Words(..) => {
                let words = module.int_words(value).expect("an integer constant");
                // The top word is extended by its sign, which makes for smaller immediates.
                types
                    .map(|(part, index)| module.int(part, sign_extend(words[index as usize], ty.width() - 64 * index)))
                    .collect()
            }
            Shape::Registers(_, register) => {
                let lane = |index: u32| module.element(value, index.into()).unwrap_or(module.undef(ty.scalar()));
                let lanes = |first: u32| (first..first + register.lanes()).map(lane).collect::<Operands>();
                match module.splat_lane(value) {
                    lane if lane != value => types.map(|_| module.splat(register, lane)).collect(),
                    _ => types.map(|(_, index)| module.aggregate(register, &lanes(index * register.lanes()))).collect(),
                }
            }
            Shape::Mask(mask) => [self.mask_as(value, mask)].into_iter().collect(),
        }
    }

    /// The value of type `ty` that has these parts.
    pub fn pack(&mut self, ty: Type, parts: &[Value]) -> Value {
        if self.shape(ty) == Shape::Legal { parts[0] } else { Low::Pack.build(&mut self.b, ty, 0, parts) }
    }

    /// Gives the parts of `value` types that depend on its type alone. They may still be illegal.
    fn canonical_parts(&mut self, value: Value) -> Operands {
        match self.shape(self.b.type_of(value)) {
            Shape::Mask(mask) => [self.mask_as(value, mask)].into_iter().collect(),
            _ => self.parts(value),
        }
    }

    /// Appends the legal values that `value` comes to.
    pub(super) fn flatten(&mut self, value: Value, leaves: &mut Operands) {
        let ty = self.b.type_of(value);
        if self.is_legal(ty) {
            return leaves.push(value);
        }
        if let (Shape::Registers(count, register), None) = (self.shape(ty), Low::Pack.defining(self.b.function, value))
            && !value.is_constant()
        {
            // A mask that was just resized has not been visited, so its registers are picked out by shuffles.
            let lanes = |index: u32| (index * register.lanes()..).take(register.lanes() as usize);
            let poison = self.module.poison(ty);
            let registers = (0..count).map(|index| lanes(index).map(|lane| (lane < ty.lanes()).then_some(lane)));
            return leaves.extend(registers.map(|lanes| self.b.shuffle(value, poison, lanes)));
        }
        self.canonical_parts(value).into_iter().for_each(|part| self.flatten(part, leaves));
    }

    /// The inverse of [`flatten`](Self::flatten). Only the low bit of each lane of a mask that is `foreign` is valid.
    pub(super) fn assemble(&mut self, ty: Type, leaves: &mut dyn Iterator<Item = Value>, foreign: bool) -> Value {
        if self.is_legal(ty) {
            return leaves.next().expect("a value for each leaf");
        }
        let parts: Operands =
            self.part_types(ty).into_iter().map(|part| self.assemble(part, leaves, foreign)).collect();
        match self.shape(ty) {
            Shape::Mask(_) if foreign => self.b.cast(Opcode::Trunc, parts[0], ty),
            _ => self.pack(ty, &parts),
        }
    }

    /// Makes a phi for each leaf. Their operands come later, once every block has been visited.
    pub(super) fn open_phi(&mut self, phi: Inst, op: Op) -> Result<Action> {
        if self.is_legal(op.ty) {
            return Ok(Action::Keep);
        }
        let phis: Vec<Inst> = self.leaf_types(op.ty)?.into_iter().map(|leaf| self.b.phi(leaf, &[])).collect();
        self.b.position = self.b.function.body_start(self.b.block());
        let whole = self.assemble(op.ty, &mut phis.iter().map(|&phi| phi.into()), false);
        // The old phi stays in its block, unused, so that its edges follow any split of its predecessors.
        let kept = self.b.function.replace_uses(phi, whole);
        self.b.function.set_op(kept, op.with_type(Type::VOID));
        self.open_phis.push((kept, phis));
        Ok(Action::Expand)
    }

    /// Fills in the phis of leaves, and computes the constants that any phi needs computed.
    pub(super) fn close_phis(&mut self) -> Result<()> {
        for (old, phis) in std::mem::take(&mut self.open_phis) {
            for (value, from) in self.b.function.pairs(old).collect::<Vec<_>>() {
                let leaves = self.leaves_on_edge(value, from)?;
                phis.iter().zip(leaves).for_each(|(&phi, leaf)| self.b.function.push_pair(phi, leaf, from));
            }
            self.b.function.delete(old);
        }
        let function = &*self.b.function;
        let phis = function.blocks().flat_map(|block| function.phis(block));
        let pairs = phis.flat_map(|phi| function.pairs(phi).enumerate().map(move |(index, pair)| (phi, index, pair)));
        let unfinished: Vec<_> = pairs.filter(|(_, _, (value, _))| !self.is_plain_constant(*value)).collect();
        for (phi, index, (value, from)) in unfinished {
            let leaves = self.leaves_on_edge(value, from)?;
            self.b.function.set_operand(phi, 2 * index, leaves[0]);
        }
        Ok(())
    }

    fn leaves_on_edge(&mut self, value: Value, from: Block) -> Result<Operands> {
        let terminator = self.b.function.terminator(from);
        let previous = self.b.function.previous_inst(terminator);
        self.b.move_before(terminator);
        let mut leaves = Operands::new();
        self.flatten_any(value, &mut leaves)?;
        let first = previous.map_or(self.b.function.first_inst(from), |inst| self.b.function.next_inst(inst));
        self.walk(first, Some(terminator))?;
        Ok(leaves)
    }

    /// Like [`flatten`](Self::flatten), for a value that may be a constant that must be computed.
    fn flatten_any(&mut self, mut value: Value, leaves: &mut Operands) -> Result<()> {
        let ty = self.b.type_of(value);
        if !self.is_plain_constant(value) {
            let position = self.b.position;
            value = self.b.emit(Op::new(Opcode::Freeze, ty), &[value]).into();
            let end = value.as_inst().and_then(|inst| self.b.function.next_inst(inst));
            self.walk(value.as_inst(), end)?;
            (value, self.b.position) = (self.b.function.resolve(value), position);
        }
        self.flatten(value, leaves);
        Ok(())
    }

    /// `freeze`, and `select` on one condition, part by part.
    pub(super) fn map_parts(&mut self, inst: Inst, op: Op) -> Result<Action> {
        self.leaf_types(op.ty)?;
        let results: Operands = match *self.operand_list(inst) {
            [condition, then, otherwise] => {
                let pairs = self.canonical_parts(then).into_iter().zip(self.canonical_parts(otherwise));
                pairs.map(|(then, otherwise)| self.b.select(condition, then, otherwise)).collect()
            }
            // A lane that was poison may hold any bits, and must become all ones or all zeros.
            [bits] if matches!(self.shape(op.ty), Shape::Mask(_)) => {
                let mask = self.parts(bits)[0];
                let frozen = self.b.freeze(mask);
                return Ok(Action::Replace(self.b.icmp_int(IntPredicate::Slt, frozen, 0)));
            }
            ref operands => self.parts(operands[0]).into_iter().map(|part| self.b.freeze(part)).collect(),
        };
        Ok(Action::Replace(self.pack(op.ty, &results)))
    }

    pub(super) fn legalize_field_access(&mut self, inst: Inst, op: Op) -> Action {
        let operands = self.operand_list(inst);
        let index_of = |index: &Value| self.module.as_u64(*index).expect("a constant index") as usize;
        let path: SmallVec<[usize; 4]> =
            operands[1 + usize::from(op.opcode == Opcode::InsertValue)..].iter().map(index_of).collect();
        if op.opcode == Opcode::InsertValue {
            return Action::Replace(self.insert_at(operands[0], &path, operands[1]));
        }
        if !operands[0].is_constant() && Low::Pack.defining(self.b.function, operands[0]).is_none() {
            return Action::Keep;
        }
        let field = self.field(operands[0], path[0]);
        match &operands[2..] {
            [] => Action::Replace(field),
            rest => Action::Replace(self.b.build(op, &[&[field], rest].concat())),
        }
    }

    fn field(&mut self, aggregate: Value, index: usize) -> Value {
        match Low::Pack.defining(self.b.function, aggregate) {
            Some(pack) => self.operand(pack, index),
            None => self.b.extract_value(aggregate, index as u32),
        }
    }

    fn insert_at(&mut self, aggregate: Value, path: &[usize], value: Value) -> Value {
        let Some((&index, rest)) = path.split_first() else { return value };
        let mut fields = self.parts(aggregate);
        fields[index] = self.insert_at(fields[index], rest, value);
        self.pack(self.b.type_of(aggregate), &fields)
    }
}
