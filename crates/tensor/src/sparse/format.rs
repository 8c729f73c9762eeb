//! What an encoding says about a tensor's arrays and coordinates.

use super::*;
use LevelFormat::*;
use std::ops::Range;

/// The part of a dimension that a level holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    Whole,
    /// The number of a block of this size.
    Block(i64),
    /// The place within such a block.
    Within(i64),
}

impl Cut {
    fn of(expr: &AffineExpr) -> Option<(usize, Self)> {
        let AffineExpr::Binary(op, sides) = expr else { return Some((expr.as_dim()?, Self::Whole)) };
        match (op, &**sides) {
            (AffineOp::FloorDiv, &[AffineExpr::Dim(dim), AffineExpr::Constant(size @ 1..)]) => {
                Some((dim, Self::Block(size)))
            }
            (AffineOp::Mod, &[AffineExpr::Dim(dim), AffineExpr::Constant(size @ 1..)]) => {
                Some((dim, Self::Within(size)))
            }
            _ => None,
        }
    }

    pub fn apply(self, dim: AffineExpr) -> AffineExpr {
        match self {
            Self::Whole => dim,
            Self::Block(size) => dim.binary(AffineOp::FloorDiv, AffineExpr::Constant(size)),
            Self::Within(size) => dim.binary(AffineOp::Mod, AffineExpr::Constant(size)),
        }
    }

    pub fn size(self, c: &Code, whole: Value) -> Value {
        match self {
            Self::Whole => whole,
            Self::Block(size) if let Some(whole) = c.known(whole) => c.get(whole / size + i64::from(whole % size != 0)),
            Self::Block(size) => c.div(c.add(whole, size - 1), size),
            Self::Within(size) => c.get(size),
        }
    }
}

/// A tensor like `ty` with these levels, whose positions and coordinates are `index`.
fn with_levels(ty: Type, levels: Vec<Level>, cuts: &[(usize, Cut)]) -> Type {
    let results = cuts.iter().map(|&(dim, cut)| cut.apply(AffineExpr::Dim(dim))).collect();
    let dim_to_level = AffineMap { dims: ty.rank(), symbols: 0, results };
    let (slices, level_to_dim, position_width, coordinate_width, explicit_value, implicit_value) = Default::default();
    let encoding = Encoding {
        levels,
        dim_to_level,
        slices,
        level_to_dim,
        position_width,
        coordinate_width,
        explicit_value,
        implicit_value,
    };
    ty.edit(|shaped| shaped.layout = Some(Attr::new(AttrKind::Encoding(encoding))))
}

/// A tensor like `ty` whose levels are all compressed.
pub fn compressed_type(ty: Type, cuts: &[(usize, Cut)]) -> Type {
    with_levels(ty, vec![Level { format: Compressed, unique: true, ordered: true, soa: false }; cuts.len()], cuts)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ArrayKind {
    Positions(usize),
    Coordinates(usize),
    Values,
}

#[derive(Clone)]
pub struct Format {
    pub ty: Type,
    pub encoding: &'static Encoding,
    pub levels: &'static [Level],
    /// The dimension of each level, and its part of it.
    pub cuts: Vec<(usize, Cut)>,
    /// Each compressed level with the singletons after it. They have the same *nodes*.
    pub groups: Vec<Range<usize>>,
    /// In upstream's order.
    pub arrays: Vec<ArrayKind>,
    /// The last levels, if their coordinates alternate in one array.
    pub interleaved: Range<usize>,
}

impl Format {
    pub fn is_supported(ty: Type, encoding: &Encoding) -> bool {
        let cuts: Option<Vec<_>> = encoding.dim_to_level.results.iter().map(Cut::of).collect();
        let is_cut_once = |dim: usize| match cuts.iter().flatten().filter(|cut| cut.0 == dim).collect::<Vec<_>>()[..] {
            [(_, Cut::Whole)] => true,
            [(_, Cut::Block(block)), (_, Cut::Within(within))] => block == within,
            _ => false,
        };
        let fits = |(level, cut): (&Level, &(usize, Cut))| match level.format {
            Structured(n, m) => n > 0 && cut.1 == Cut::Within(m),
            _ => true,
        };
        let element = ty.element().part();
        cuts.as_ref().is_some_and(|cuts| encoding.levels.iter().zip(cuts).all(fits))
            && (0..ty.rank()).all(is_cut_once)
            && (element.is_float() || element.is_signless() || element == Type::INDEX)
    }

    /// `ty` must be supported.
    pub fn of(ty: Type) -> Self {
        let encoding = ty.encoding().expect("a sparse tensor");
        let (levels, count) = (&encoding.levels[..], encoding.levels.len());
        let group = |start: usize| {
            start..start + 1 + levels[start + 1..].iter().take_while(|level| level.format == Singleton).count()
        };
        let groups: Vec<_> = (0..count)
            .filter(|&level| matches!(levels[level].format, Compressed | LooseCompressed))
            .map(group)
            .collect();
        let interleaved = groups.last().filter(|last| last.len() > 1 && last.end == count && !levels[count - 1].soa);
        let interleaved = interleaved.cloned().unwrap_or(count..count);
        let arrays_of = |level: usize| match levels[level].format {
            Compressed | LooseCompressed => vec![ArrayKind::Positions(level), ArrayKind::Coordinates(level)],
            Singleton | Structured(..) if !interleaved.contains(&level) => vec![ArrayKind::Coordinates(level)],
            _ => Vec::new(),
        };
        let arrays = (0..count).flat_map(arrays_of).chain([ArrayKind::Values]).collect();
        let cuts = encoding.dim_to_level.results.iter().filter_map(Cut::of).collect();
        Self { ty, encoding, levels, cuts, groups, arrays, interleaved }
    }

    pub fn with_encoding(&self, encoding: Encoding) -> Self {
        Self::of(self.ty.edit(|shaped| shaped.layout = Some(Attr::new(AttrKind::Encoding(encoding)))))
    }

    /// The format that lists entries, with these levels' coordinates, in any order and perhaps twice.
    pub fn as_list(&self) -> Self {
        let level = |level| Level {
            format: if level == 0 { Compressed } else { Singleton },
            unique: false,
            ordered: false,
            soa: false,
        };
        Self::of(with_levels(self.ty, (0..self.levels.len()).map(level).collect(), &self.cuts))
    }

    pub fn is_dense(&self, level: usize) -> bool {
        matches!(self.levels[level].format, Dense | Batch)
    }

    pub fn batch_levels(&self) -> usize {
        self.levels.iter().take_while(|level| level.format == Batch).count()
    }

    /// Whether the last levels are a group, so that each entry is one of its nodes.
    pub fn ends_with_group(&self) -> bool {
        self.groups.last().is_some_and(|last| last.end == self.levels.len())
    }

    /// Whether an element may be stored twice. Its value is then the sum.
    pub fn has_duplicates(&self) -> bool {
        self.groups.iter().any(|group| !self.levels[group.end - 1].unique)
    }

    pub fn is_ordered(&self) -> bool {
        self.levels.iter().all(|level| level.ordered)
    }

    /// The array with a level's coordinates, how many each node has there, and which is the level's.
    pub fn coordinate_place(&self, level: usize) -> (ArrayKind, i64, i64) {
        let levels = if self.interleaved.contains(&level) { self.interleaved.clone() } else { level..level + 1 };
        (ArrayKind::Coordinates(levels.start), levels.len() as i64, (level - levels.start) as i64)
    }

    pub fn number(&self, kind: ArrayKind) -> usize {
        self.arrays.iter().position(|&each| each == kind).expect("an array of the format")
    }

    pub fn element(&self, kind: ArrayKind) -> Type {
        let width = match kind {
            ArrayKind::Positions(_) => self.encoding.position_width,
            ArrayKind::Coordinates(_) => self.encoding.coordinate_width,
            ArrayKind::Values => return self.ty.element(),
        };
        if width == 0 { Type::INDEX } else { Type::int(width) }
    }

    /// How many positions a level has for each node of the level before.
    pub fn positions_per_parent(&self, level: usize) -> i64 {
        1 + i64::from(self.levels[level].format == LooseCompressed)
    }

    pub fn level_sizes(&self, c: &Code, sizes: &[Value]) -> Vec<Value> {
        self.cuts.iter().map(|&(dim, cut)| cut.size(c, sizes[dim])).collect()
    }

    /// `sizes`, with constants where the type has them.
    pub fn known_sizes(&self, c: &Code, sizes: &[Value]) -> Vec<Value> {
        self.ty
            .shape()
            .iter()
            .zip(sizes)
            .map(|(&known, &size)| if known == DYNAMIC { size } else { c.get(known) })
            .collect()
    }

    pub fn to_levels(&self, c: &Code, dims: &[Value]) -> Vec<Value> {
        let coordinate = |&(dim, cut): &(usize, Cut)| match cut {
            Cut::Whole => dims[dim],
            Cut::Block(size) => c.div(dims[dim], size),
            Cut::Within(size) => c.rem(dims[dim], size),
        };
        self.cuts.iter().map(coordinate).collect()
    }

    pub fn to_dims(&self, c: &Code, levels: &[Value]) -> Vec<Value> {
        let mut dims = vec![c.get(0); self.ty.rank()];
        for (&(dim, cut), &coordinate) in self.cuts.iter().zip(levels) {
            dims[dim] = c.inside(coordinate, if let Cut::Block(size) = cut { size } else { 1 }, dims[dim]);
        }
        dims
    }

    /// Whether an element of a block lies in the tensor, whose last blocks may stick out.
    pub fn contains(&self, c: &Code, sizes: &[Value], dims: &[Value]) -> Value {
        c.all(self.cuts.iter().filter_map(|&(dim, cut)| match cut {
            Cut::Block(block) if c.known(sizes[dim]).is_none_or(|size| size % block != 0) => {
                Some(c.lt(dims[dim], sizes[dim]))
            }
            _ => None,
        }))
    }

    /// The length of each array. `count` gives the nodes of a group, from its number and those of the level before.
    pub fn lengths(&self, c: &Code, level_sizes: &[Value], mut count: impl FnMut(usize, Value) -> Value) -> Vec<Value> {
        let (mut nodes, mut lengths) = (c.get(1), Vec::new());
        for (level, &size) in level_sizes.iter().enumerate() {
            if let Some(group) = self.groups.iter().position(|group| group.start == level) {
                lengths.push(c.inside(nodes, self.positions_per_parent(level), 1));
                nodes = count(group, nodes);
            } else if let Structured(n, _) = self.levels[level].format {
                nodes = c.bounded_product(nodes, c.get(n));
            } else if self.is_dense(level) {
                nodes = c.bounded_product(nodes, size);
            }
            if self.arrays.contains(&ArrayKind::Coordinates(level)) {
                lengths.push(c.mul(nodes, self.coordinate_place(level).1));
            }
        }
        lengths.push(nodes);
        lengths
    }
}
