//! The fields of each kind of debug node.

use super::names::*;
use DiFieldType::*;

/// How a field is written in text, and what its bits mean.
#[derive(Clone, Copy, Debug)]
pub enum DiFieldType {
    Node,
    NonNullNode,
    /// A reference to a string, which is null if the string is empty.
    Text,
    NonEmptyText,
    TextOrEmpty,
    /// A reference, where a plain unsigned number stands for an `i64` constant.
    Size,
    /// A reference, where a plain signed number stands for an `i64` constant.
    Bound,
    /// A reference, where a plain signed number stands for a `DIExpression` of it.
    ExpressionBound,
    /// A reference in each word from here on.
    Operands,
    Unsigned,
    Signed,
    /// A number plus 1, or 0 if there is none.
    Optional,
    Bool,
    Named(&'static Names),
    Flags(&'static Names),
    /// An integer of any width, whose words follow the node's other fields.
    Wide,
}

#[derive(Clone, Copy, Debug)]
pub struct DiField {
    pub name: &'static str,
    pub ty: DiFieldType,
    /// Which of the node's words holds the field.
    pub slot: usize,
    shift: u8,
    /// The highest value.
    pub limit: u64,
    pub default: u64,
    pub required: bool,
    /// Read from text but never written, since another field covers its bits.
    pub obsolete: bool,
}

impl DiField {
    pub fn get(&self, words: &[u64]) -> u64 {
        words.get(self.slot).map_or(0, |word| word >> self.shift & self.limit)
    }

    pub fn set(&self, words: &mut [u64], value: u64) {
        words[self.slot] = words[self.slot] & !(self.limit << self.shift) | value << self.shift;
    }

    const fn bits(self, width: u32) -> Self {
        Self { limit: crate::low_mask(width), ..self }
    }

    const fn shifted(self, shift: u8) -> Self {
        Self { shift, ..self }
    }

    const fn or(self, default: u64) -> Self {
        Self { default, ..self }
    }

    const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    const fn obsolete(self) -> Self {
        Self { obsolete: true, ..self }
    }
}

const fn field(slot: usize, name: &'static str, ty: DiFieldType) -> DiField {
    DiField { name, ty, slot, shift: 0, limit: u64::MAX, default: 0, required: false, obsolete: false }
}

const fn node(slot: usize, name: &'static str) -> DiField {
    field(slot, name, Node)
}

const fn text(slot: usize, name: &'static str) -> DiField {
    field(slot, name, Text)
}

const fn flag(slot: usize, name: &'static str) -> DiField {
    field(slot, name, Bool).bits(1)
}

const fn number(slot: usize, name: &'static str, width: u32) -> DiField {
    field(slot, name, Unsigned).bits(width)
}

const fn named(slot: usize, name: &'static str, names: &'static Names, width: u32) -> DiField {
    field(slot, name, Named(names)).bits(width)
}

#[derive(Debug)]
pub struct DiSchema {
    /// The code of the node's bitcode record.
    pub code: u32,
    /// The bits of the first word that give the record's version.
    pub version: u64,
    pub fields: &'static [DiField],
    /// How many words a node has at least.
    pub length: usize,
    /// A bit for each word that is a reference. The last bit stands for all later words too.
    references: u64,
}

impl DiSchema {
    /// Marks a compile unit whose language is a `sourceLanguageName`.
    pub const LANGUAGE_IS_NAME: u64 = 1 << 63;

    const fn new(code: u32, version: u64, fields: &'static [DiField]) -> Self {
        let (mut length, mut references, mut index) = (1, 0, 0);
        while index < fields.len() {
            let DiField { ty, slot, .. } = fields[index];
            references |= match ty {
                Node | NonNullNode | Text | NonEmptyText | TextOrEmpty | Size | Bound | ExpressionBound => 1 << slot,
                Operands => u64::MAX << slot,
                _ => 0,
            };
            if slot >= length && !matches!(ty, Operands | Wide) {
                length = slot + 1;
            }
            index += 1;
        }
        Self { code, version, fields, length, references }
    }

    pub fn field(&self, name: &[u8]) -> Option<&'static DiField> {
        self.fields.iter().find(|field| field.name.as_bytes() == name)
    }

    #[inline]
    pub fn is_reference(&self, slot: usize) -> bool {
        self.references >> slot.min(63) & 1 != 0
    }

    /// The words of a node whose every field has its default.
    pub fn default_words(&self) -> Vec<u64> {
        let mut words = vec![0; self.length];
        words[0] = self.version;
        self.fields.iter().filter(|field| field.default != 0).for_each(|field| field.set(&mut words, field.default));
        words
    }
}

macro_rules! schemas {
    ($($kind:ident $keyword:literal $code:literal $version:literal [$($field:expr,)*])*) => {
        crate::opcode::keywords!(DiKind { $($kind $keyword),* });

        static SCHEMAS: &[DiSchema] = &[$(DiSchema::new($code, $version, &[$($field,)*]),)*];
    };
}

impl DiKind {
    #[inline]
    pub fn schema(self) -> &'static DiSchema {
        &SCHEMAS[self as usize]
    }

    pub fn from_code(code: u32) -> Option<Self> {
        SCHEMAS.iter().position(|schema| schema.code == code).map(|index| Self::ALL[index])
    }
}

schemas! {
    Location "DILocation" 7 0 [
        number(1, "line", 32), number(2, "column", 16), field(3, "scope", NonNullNode).required(), node(4, "inlinedAt"),
        flag(5, "isImplicitCode"), number(6, "atomGroup", 32), number(7, "atomRank", 3),
    ]
    Generic "GenericDINode" 12 0 [
        named(1, "tag", &TAG, 16).required(), text(3, "header"), field(4, "operands", Operands),
    ]
    Subrange "DISubrange" 13 4 [
        field(1, "count", Bound), field(2, "lowerBound", Bound), field(3, "upperBound", Bound),
        field(4, "stride", Bound),
    ]
    Enumerator "DIEnumerator" 14 4 [
        field(1, "value", Wide).required(), text(2, "name").required(), flag(0, "isUnsigned").shifted(1),
    ]
    BasicType "DIBasicType" 15 2 [
        named(1, "tag", &TAG, 16).or(0x24), text(2, "name"), field(3, "size", Size), number(4, "align", 32),
        named(5, "encoding", &ENCODING, 8), field(6, "flags", Flags(&FLAG)).bits(32),
        number(7, "num_extra_inhabitants", 32), number(8, "dataSize", 32),
    ]
    File "DIFile" 16 0 [
        text(1, "filename").required(), text(2, "directory").required(), named(3, "checksumkind", &CHECKSUM_KIND, 2),
        field(4, "checksum", NonEmptyText), field(5, "source", TextOrEmpty),
    ]
    DerivedType "DIDerivedType" 17 2 [
        named(1, "tag", &TAG, 16).required(), text(2, "name"), node(3, "file"), number(4, "line", 32), node(5, "scope"),
        node(6, "baseType").required(), field(7, "size", Size), number(8, "align", 32), field(9, "offset", Size),
        field(10, "flags", Flags(&FLAG)).bits(32), node(11, "extraData"), field(12, "dwarfAddressSpace", Optional),
        node(13, "annotations"), number(14, "ptrAuthKey", 4), flag(14, "ptrAuthIsAddressDiscriminated").shifted(4),
        number(14, "ptrAuthExtraDiscriminator", 16).shifted(5), flag(14, "ptrAuthIsaPointer").shifted(21),
        flag(14, "ptrAuthAuthenticatesNullValues").shifted(22),
    ]
    CompositeType "DICompositeType" 18 6 [
        named(1, "tag", &TAG, 16).required(), text(2, "name"), node(3, "file"), number(4, "line", 32), node(5, "scope"),
        node(6, "baseType"), field(7, "size", Size), number(8, "align", 32), field(9, "offset", Size),
        field(10, "flags", Flags(&FLAG)).bits(32), node(11, "elements"), named(12, "runtimeLang", &LANGUAGE, 16),
        node(13, "vtableHolder"), node(14, "templateParams"), text(15, "identifier"), node(16, "discriminator"),
        node(17, "dataLocation"), node(18, "associated"), node(19, "allocated"), field(20, "rank", Bound),
        node(21, "annotations"), number(22, "num_extra_inhabitants", 32), node(23, "specification"),
        named(24, "enumKind", &ENUM_KIND, 32).or(0xFFFF_FFFF), node(25, "bitStride"),
    ]
    SubroutineType "DISubroutineType" 19 2 [
        field(1, "flags", Flags(&FLAG)).bits(32), node(2, "types").required(), named(3, "cc", &CONVENTION, 8),
    ]
    CompileUnit "DICompileUnit" 20 0 [
        named(1, "language", &LANGUAGE, 16), named(1, "sourceLanguageName", &LANGUAGE_NAME, 16),
        field(2, "file", NonNullNode).required(), text(3, "producer"), flag(4, "isOptimized"), text(5, "flags"),
        number(6, "runtimeVersion", 32), text(7, "splitDebugFilename"), named(8, "emissionKind", &EMISSION_KIND, 2),
        node(9, "enums"), node(10, "retainedTypes"), node(12, "globals"), node(13, "imports"), number(14, "dwoId", 64),
        node(15, "macros"), flag(16, "splitDebugInlining").or(1), flag(17, "debugInfoForProfiling"),
        named(18, "nameTableKind", &NAME_TABLE_KIND, 2), flag(19, "rangesBaseAddress"), text(20, "sysroot"),
        text(21, "sdk"), number(22, "sourceLanguageVersion", 32),
    ]
    Subprogram "DISubprogram" 21 6 [
        node(1, "scope"), text(2, "name"), text(3, "linkageName"), node(4, "file"), number(5, "line", 32),
        node(6, "type"), number(7, "scopeLine", 32), node(8, "containingType"),
        field(9, "spFlags", Flags(&SUBPROGRAM_FLAG)).bits(32).or(8), number(10, "virtualIndex", 32),
        field(11, "flags", Flags(&FLAG)).bits(32), node(12, "unit"), node(13, "templateParams"),
        node(14, "declaration"), node(15, "retainedNodes"), field(16, "thisAdjustment", Signed),
        node(17, "thrownTypes"), node(18, "annotations"), text(19, "targetFuncName"), flag(20, "keyInstructions"),
        named(9, "virtuality", &VIRTUALITY, 2).obsolete(), flag(9, "isLocal").shifted(2).obsolete(),
        flag(9, "isDefinition").shifted(3).obsolete(), flag(9, "isOptimized").shifted(4).obsolete(),
    ]
    LexicalBlock "DILexicalBlock" 22 0 [
        field(1, "scope", NonNullNode).required(), node(2, "file"), number(3, "line", 32), number(4, "column", 16),
    ]
    LexicalBlockFile "DILexicalBlockFile" 23 0 [
        field(1, "scope", NonNullNode).required(), node(2, "file"), number(3, "discriminator", 32).required(),
    ]
    Namespace "DINamespace" 24 0 [
        node(1, "scope").required(), text(2, "name"), flag(0, "exportSymbols").shifted(1),
    ]
    TemplateTypeParameter "DITemplateTypeParameter" 25 0 [
        text(1, "name"), node(2, "type").required(), flag(3, "defaulted"),
    ]
    TemplateValueParameter "DITemplateValueParameter" 26 0 [
        named(1, "tag", &TAG, 16).or(0x30), text(2, "name"), node(3, "type"), flag(4, "defaulted"),
        node(5, "value").required(),
    ]
    GlobalVariable "DIGlobalVariable" 27 4 [
        node(1, "scope"), field(2, "name", NonEmptyText), text(3, "linkageName"), node(4, "file"),
        number(5, "line", 32), node(6, "type"), flag(7, "isLocal"), flag(8, "isDefinition").or(1),
        node(9, "declaration"), node(10, "templateParams"), number(11, "align", 32), node(12, "annotations"),
    ]
    LocalVariable "DILocalVariable" 28 2 [
        field(1, "scope", NonNullNode).required(), text(2, "name"), node(3, "file"), number(4, "line", 32),
        node(5, "type"), number(6, "arg", 16), field(7, "flags", Flags(&FLAG)).bits(32), number(8, "align", 32),
        node(9, "annotations"),
    ]
    Expression "DIExpression" 29 6 []
    ObjCProperty "DIObjCProperty" 30 0 [
        text(1, "name"), node(2, "file"), number(3, "line", 32), text(4, "setter"), text(5, "getter"),
        number(6, "attributes", 32), node(7, "type"),
    ]
    ImportedEntity "DIImportedEntity" 31 0 [
        named(1, "tag", &TAG, 16).required(), node(2, "scope").required(), node(3, "entity"), number(4, "line", 32),
        text(5, "name"), node(6, "file"), node(7, "elements"),
    ]
    Module "DIModule" 32 0 [
        node(1, "file"), node(2, "scope").required(), text(3, "name").required(), text(4, "configMacros"),
        text(5, "includePath"), text(6, "apinotes"), number(7, "line", 32), flag(8, "isDecl"),
    ]
    Macro "DIMacro" 33 0 [
        named(1, "type", &MACRO_KIND, 8).required(), number(2, "line", 32), text(3, "name").required(),
        text(4, "value"),
    ]
    MacroFile "DIMacroFile" 34 0 [
        named(1, "type", &MACRO_KIND, 8).or(3), number(2, "line", 32), node(3, "file").required(), node(4, "nodes"),
    ]
    GlobalVariableExpression "DIGlobalVariableExpression" 37 0 [
        node(1, "var").required(), node(2, "expr").required(),
    ]
    Label "DILabel" 40 0 [
        field(1, "scope", NonNullNode).required(), text(2, "name").required(), node(3, "file").required(),
        number(4, "line", 32).required(), number(5, "column", 32), number(6, "coroSuspendIdx", 64).or(u64::MAX),
        flag(0, "isArtificial").shifted(1),
    ]
    StringType "DIStringType" 41 2 [
        named(1, "tag", &TAG, 16).or(0x12), text(2, "name"), node(3, "stringLength"), node(4, "stringLengthExpression"),
        node(5, "stringLocationExpression"), field(6, "size", Size), number(7, "align", 32),
        named(8, "encoding", &ENCODING, 8),
    ]
    CommonBlock "DICommonBlock" 44 0 [
        node(1, "scope").required(), node(2, "declaration"), text(3, "name"), node(4, "file"), number(5, "line", 32),
    ]
    GenericSubrange "DIGenericSubrange" 45 0 [
        field(1, "count", ExpressionBound), field(2, "lowerBound", ExpressionBound),
        field(3, "upperBound", ExpressionBound), field(4, "stride", ExpressionBound),
    ]
    AssignId "DIAssignID" 47 0 []
    SubrangeType "DISubrangeType" 48 2 [
        text(1, "name"), node(2, "file"), number(3, "line", 32), node(4, "scope"), field(5, "size", Size),
        number(6, "align", 32), field(7, "flags", Flags(&FLAG)).bits(32), node(8, "baseType"),
        field(9, "lowerBound", Bound), field(10, "upperBound", Bound), field(11, "stride", Bound),
        field(12, "bias", Bound),
    ]
    FixedPointType "DIFixedPointType" 49 2 [
        named(1, "tag", &TAG, 16).or(0x24), text(2, "name"), field(3, "size", Size), number(4, "align", 32),
        named(5, "encoding", &ENCODING, 8), field(6, "flags", Flags(&FLAG)).bits(32),
        named(7, "kind", &FIXED_POINT_KIND, 2), field(8, "factor", Signed), field(9, "numerator", Wide),
        field(9, "denominator", Wide),
    ]
}
