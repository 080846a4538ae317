package keda

import "slices"

// Note is a warning or a refusal.
type Note struct {
	Reason Reason
	// Field is the path in the ScaledObject, such as spec.triggers[0].metadata.listName.
	Field string
	// Message says what is the matter, and Fix is a sentence that says what to do about it.
	Message, Fix string
}

// Reason classifies a Note.
type Reason string

// The reasons for a refusal.
const (
	// Unsupported is something that KEDA can do and Bellows cannot.
	Unsupported Reason = "Unsupported"
	// Unknown is a value that the Autoscaler needs, and that is not in the ScaledObject.
	Unknown Reason = "Unknown"
	// Invalid is a value that KEDA rejects too.
	Invalid Reason = "Invalid"
)

// The reasons for a warning about the conversion.
const (
	// Differs is a difference between the behaviour of the Autoscaler and that of the ScaledObject.
	Differs Reason = "Differs"
	// LeftOut is a setting that the Autoscaler has no use for.
	LeftOut Reason = "LeftOut"
	// HasBlanks is a connection with settings that are still to be filled in.
	HasBlanks Reason = "HasBlanks"
	// NeedsAdministrator is a setting of a connection that must be checked, or an identity that Bellows must be given.
	NeedsAdministrator Reason = "NeedsAdministrator"
)

// The reasons for a warning that concerns the ScaledObject under KEDA too.
const (
	// Mistake is a setting that KEDA rejects or cannot follow, and whose intent is clear.
	Mistake Reason = "Mistake"
	// UnknownKey is a key that the trigger's type does not have.
	UnknownKey Reason = "UnknownKey"
	// MisspeltKey is a key that is in the wrong case or in the wrong place.
	MisspeltKey Reason = "MisspeltKey"
	// IgnoredActivation is an activation threshold of a workload that is never at zero.
	IgnoredActivation Reason = "IgnoredActivation"
	// SourceTiming is a period that is too short for the source.
	SourceTiming Reason = "SourceTiming"
	// InlineSecret is a credential that is written in the trigger.
	InlineSecret Reason = "InlineSecret"
	// UnqualifiedHost is a Service's name without its namespace.
	UnqualifiedHost Reason = "UnqualifiedHost"
	// CannotWake is a trigger that may never become active while the workload is at zero.
	CannotWake Reason = "CannotWake"
	// StrandsMessage is an activation threshold that one message does not pass.
	StrandsMessage Reason = "StrandsMessage"
	// InFlightUnseen is a trigger that does not show the work that pods have taken.
	InFlightUnseen Reason = "InFlightUnseen"
	// NeverSleeps is a trigger that stays active when there is no work.
	NeverSleeps Reason = "NeverSleeps"
	// HiddenFailure is a failure that the trigger takes for no work.
	HiddenFailure Reason = "HiddenFailure"
	// LowersOnFailure is a fallback that can take pods away.
	LowersOnFailure Reason = "LowersOnFailure"
)

func (r Reason) refuses() bool { return r == Unsupported || r == Unknown || r == Invalid }

// note records a warning or a refusal, once.
func (c *Conversion) note(reason Reason, field, message, fix string) {
	notes := &c.Warnings
	if reason.refuses() {
		notes = &c.Refusals
	}
	if n := (Note{reason, field, message, fix}); !slices.Contains(*notes, n) {
		*notes = append(*notes, n)
	}
}
