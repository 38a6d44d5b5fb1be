package types

import (
	"errors"
	"fmt"

	"github.com/weirdb/weir/internal/query/column"
)

// SQLSTATEs, under PostgreSQL's names for them.
const (
	ProtocolViolation            = "08P01"
	FeatureNotSupported          = "0A000"
	CardinalityViolation         = "21000"
	DataException                = "22000"
	StringDataRightTruncation    = "22001"
	NumericValueOutOfRange       = "22003"
	NullValueNotAllowed          = "22004"
	DatetimeFieldOverflow        = "22008"
	InvalidUseOfEscapeCharacter  = "2200C"
	SubstringError               = "22011"
	DivisionByZero               = "22012"
	InvalidFrameOffset           = "22013"
	InvalidRegularExpression     = "2201B"
	InvalidArgumentForBucket     = "2201G"
	InvalidRowCountInLimit       = "2201W"
	InvalidRowCountInOffset      = "2201X"
	CharacterNotInRepertoire     = "22021"
	InvalidParameterValue        = "22023"
	InvalidEscapeSequence        = "22025"
	ArraySubscriptError          = "2202E"
	InvalidTextRepresentation    = "22P02"
	InvalidBinaryRepresentation  = "22P03"
	BadCopyFileFormat            = "22P04"
	NotNullViolation             = "23502"
	UniqueViolation              = "23505"
	CheckViolation               = "23514"
	ActiveTransaction            = "25001"
	ReadOnlyTransaction          = "25006"
	NoActiveTransaction          = "25P01"
	InFailedTransaction          = "25P02"
	InvalidStatementName         = "26000"
	InvalidAuthorization         = "28000"
	InvalidPassword              = "28P01"
	DependentObjectsStillExist   = "2BP01"
	InvalidCursorName            = "34000"
	InvalidCatalogName           = "3D000"
	InvalidSchemaName            = "3F000"
	SerializationFailure         = "40001"
	InsufficientPrivilege        = "42501"
	SyntaxError                  = "42601"
	InvalidName                  = "42602"
	DuplicateColumn              = "42701"
	AmbiguousColumn              = "42702"
	UndefinedColumn              = "42703"
	UndefinedObject              = "42704"
	DuplicateObject              = "42710"
	DuplicateAlias               = "42712"
	AmbiguousFunction            = "42725"
	GroupingError                = "42803"
	DatatypeMismatch             = "42804"
	WrongObjectType              = "42809"
	CannotCoerce                 = "42846"
	UndefinedFunction            = "42883"
	UndefinedTable               = "42P01"
	UndefinedParameter           = "42P02"
	DuplicateCursor              = "42P03"
	DuplicatePreparedStatement   = "42P05"
	DuplicateTable               = "42P07"
	InvalidColumnReference       = "42P10"
	InvalidFunctionDefinition    = "42P13"
	InvalidTableDefinition       = "42P16"
	InvalidObjectDefinition      = "42P17"
	IndeterminateDatatype        = "42P18"
	WindowingError               = "42P20"
	OutOfMemory                  = "53200"
	TooManyConnections           = "53300"
	ProgramLimitExceeded         = "54000"
	StatementTooComplex          = "54001"
	TooManyColumns               = "54011"
	ObjectNotInPrerequisiteState = "55000"
	QueryCanceled                = "57014"
	AdminShutdown                = "57P01"
	InternalError                = "XX000"
	DataCorrupted                = "XX001"
)

// Error is an error as PostgreSQL's clients expect one.
type Error struct {
	Code, Message, Detail, Hint string
	Position                    int // 1-based, in characters; 0 if none
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an error with an SQLSTATE.
func Errorf(code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsError returns err as an Error, keeping the SQLSTATE of an Error or a column.RowError.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	} else if e, ok := errors.AsType[*column.RowError](err); ok {
		return &Error{Code: e.Code, Message: e.Message}
	}
	return &Error{Code: InternalError, Message: err.Error()}
}
