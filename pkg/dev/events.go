package dev

import (
	"context"
	"fmt"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
)

// EventKind says what an asynchronous event reports.
type EventKind string

// The kinds of event.
const (
	EventCQError          EventKind = "cq_error"
	EventQPFatal          EventKind = "qp_fatal"
	EventQPRequestError   EventKind = "qp_request_error"
	EventQPAccessError    EventKind = "qp_access_error"
	EventSRQError         EventKind = "srq_error"
	EventDeviceFatal      EventKind = "device_fatal"
	EventPortDown         EventKind = "port_down"
	EventPortActive       EventKind = "port_active"
	EventLastWQEReached   EventKind = "last_wqe_reached"
	EventLIDChange        EventKind = "lid_change"
	EventGIDChange        EventKind = "gid_change"
	EventPKeyChange       EventKind = "pkey_change"
	EventSMChange         EventKind = "sm_change"
	EventClientReregister EventKind = "client_reregister"
	EventCommEstablished  EventKind = "comm_established"
	// EventOther is one that no object of this package asks for.
	EventOther EventKind = "other"
)

var eventKinds = map[driver.EventType]EventKind{
	driver.EventCQError: EventCQError, driver.EventQPFatal: EventQPFatal,
	driver.EventQPRequestError: EventQPRequestError, driver.EventQPAccessError: EventQPAccessError,
	driver.EventSRQError: EventSRQError, driver.EventDeviceFatal: EventDeviceFatal,
	driver.EventPortError: EventPortDown, driver.EventPortActive: EventPortActive,
	driver.EventLastWQEReached: EventLastWQEReached, driver.EventLIDChange: EventLIDChange,
	driver.EventGIDChange: EventGIDChange, driver.EventPKeyChange: EventPKeyChange,
	driver.EventSMChange: EventSMChange, driver.EventClientReregister: EventClientReregister,
	driver.EventCommEstablished: EventCommEstablished,
}

// eventTexts has a format for the event's number and, for a failure, the remedy.
var eventTexts = map[EventKind]struct{ format, remedy string }{
	EventCQError: {"completion queue %#x overran, or could not be written, and is dead",
		"give the queue an entry for every completion that can be outstanding, and poll it sooner"},
	EventQPFatal: {"queue pair %#x failed without a completion to report it",
		"check whether its completion queue overran, and read the kernel log"},
	EventQPRequestError: {"queue pair %#x received an invalid request",
		"check the peer's operations against this side's rights, buffer sizes and atomic alignment"},
	EventQPAccessError: {"queue pair %#x refused a peer's access to memory",
		"check the peer's remote key, address and length against the region and its rights"},
	EventSRQError: {"shared receive queue %#x failed", "read the kernel log for the firmware's report"},
	EventDeviceFatal: {"the adapter failed or was removed%.0d",
		"read the kernel log for the firmware's health report; the adapter must be opened again"},
	EventPortDown:         {"port %d went down", "check the cable, the switch port and the subnet manager"},
	EventPortActive:       {"port %d became active", ""},
	EventLastWQEReached:   {"queue pair %#x takes no more from its shared receive queue", ""},
	EventLIDChange:        {"port %d has a new LID", ""},
	EventGIDChange:        {"the GID table of port %d changed", ""},
	EventPKeyChange:       {"the P_Key table of port %d changed", ""},
	EventSMChange:         {"port %d has a new subnet manager", ""},
	EventClientReregister: {"the subnet manager of port %d asks clients to register again", ""},
	EventCommEstablished:  {"queue pair %#x received its first packet", ""},
}

// An Event is something that the adapter reports outside any completion queue.
type Event struct {
	Device string
	Kind   EventKind
	// Number is that of the queue or the port concerned.
	Number uint32
}

func (e Event) String() string {
	text, ok := eventTexts[e.Kind]
	if !ok {
		return fmt.Sprintf("%s: an event for object %#x", e.Device, e.Number)
	}
	return e.Device + ": " + fmt.Sprintf(text.format, e.Number)
}

// Err returns an [*EventError] if the event stops traffic, and otherwise nil.
func (e Event) Err() error {
	if eventTexts[e.Kind].remedy == "" {
		return nil
	}
	return &EventError{Event: e}
}

// An EventError is an asynchronous event that stops traffic.
type EventError struct{ Event Event }

func (e *EventError) Error() string { return e.Event.String() }

// Hint returns what to check.
func (e *EventError) Hint() string { return eventTexts[e.Event.Kind].remedy }

// NextEvent waits for an asynchronous event until ctx ends or the device is
// closed. An event that is already pending is returned even if ctx has ended.
// Each event goes to one caller.
//
// Some failures, such as a dead completion queue or a removed adapter, show
// only here; whoever polls should have a goroutine that calls it.
func (d *Device) NextEvent(ctx context.Context) (Event, error) {
	raw, err := d.backend.NextAsyncEvent(ctx)
	if err != nil {
		return Event{}, publicError(err)
	}
	event := Event{Device: d.Name(), Kind: EventOther, Number: raw.Number}
	if kind, ok := eventKinds[raw.Type]; ok {
		event.Kind = kind
	}
	if event.Kind == EventDeviceFatal {
		event.Number = 0
	}
	return event, nil
}
