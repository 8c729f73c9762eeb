//! What may be done with values of a type. Aggregates remember the answer, so no question walks a type twice.

use crate::{Module, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeFacts {
    /// How many aggregates lie within each other in the type.
    pub depth: u32,
    /// Whether values can be in memory.
    pub sized: bool,
    /// Whether the size depends on `vscale`.
    pub scalable: bool,
    pub may_be_global: bool,
    pub may_be_local: bool,
    /// Whether `zeroinitializer` is a value of the type.
    pub has_zero: bool,
}

impl TypeFacts {
    const PLAIN: Self =
        Self { depth: 0, sized: true, scalable: false, may_be_global: true, may_be_local: true, has_zero: true };

    fn containing(self, part: Self) -> Self {
        Self {
            depth: self.depth.max(part.depth + 1),
            sized: self.sized && part.sized,
            scalable: self.scalable || part.scalable,
            may_be_global: self.may_be_global && part.may_be_global,
            may_be_local: self.may_be_local && part.may_be_local,
            has_zero: true,
        }
    }
}

impl Module {
    #[inline]
    pub fn type_facts(&self, ty: Type) -> TypeFacts {
        let scalar = ty.scalar();
        if scalar.is_int() || scalar.is_ptr() || scalar.is_float() {
            TypeFacts { scalable: ty.is_scalable(), ..TypeFacts::PLAIN }
        } else {
            self.compound_facts(ty)
        }
    }

    #[inline]
    pub fn is_sized(&self, ty: Type) -> bool {
        self.type_facts(ty).sized
    }

    fn compound_facts(&self, ty: Type) -> TypeFacts {
        let plain = TypeFacts::PLAIN;
        let of_parts = |parts: &[Type]| parts.iter().fold(plain, |all, &part| all.containing(self.type_facts(part)));
        if ty.is_array() {
            let array = self.laid_out_array(ty);
            *array.facts.get_or_init(|| of_parts(&[array.definition.element]))
        } else if ty.is_struct() {
            let laid_out = self.laid_out_struct(ty);
            *laid_out.facts.get_or_init(|| {
                let (fields, facts) = (&laid_out.definition.fields, of_parts(&laid_out.definition.fields));
                // Scalable fields have offsets only if they are all alike.
                let has_offsets = !facts.scalable || fields.iter().all(|&field| field == fields[0]);
                TypeFacts { sized: facts.sized && has_offsets && !laid_out.definition.opaque, ..facts }
            })
        } else if ty.is_target() {
            match self.str(self.target_type(ty).name) {
                b"aarch64.svcount" | b"riscv.vector.tuple" => {
                    TypeFacts { scalable: true, may_be_global: false, ..plain }
                }
                b"spirv.Image" | b"spirv.SignedImage" => TypeFacts { has_zero: false, ..plain },
                b"amdgcn.named.barrier" => TypeFacts { may_be_local: false, has_zero: false, ..plain },
                name if name.starts_with(b"spirv.") => plain,
                name if name.starts_with(b"dx.") => TypeFacts { has_zero: false, ..plain },
                _ => TypeFacts { sized: false, may_be_global: false, may_be_local: false, has_zero: false, ..plain },
            }
        } else {
            TypeFacts { sized: ty == Type::X86_AMX, has_zero: ty == Type::TOKEN, ..plain }
        }
    }
}
