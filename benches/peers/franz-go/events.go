package main

import "github.com/goccy/go-json"

type event struct {
	ID   string `json:"id"`
	User struct {
		ID uint64 `json:"id"`
	} `json:"user"`
	Geo struct {
		Country string `json:"country"`
	} `json:"geo"`
	Order struct {
		TotalCents uint64 `json:"total_cents"`
	} `json:"order"`
	Response struct {
		Status uint16 `json:"status"`
	} `json:"response"`
}

type eventSummary struct {
	ID         string `json:"id"`
	User       uint64 `json:"user"`
	Country    string `json:"country"`
	TotalCents uint64 `json:"total_cents"`
	OK         bool   `json:"ok"`
}

// The events filter.
func reshapeEvent(value []byte) []byte {
	var input event
	check(json.Unmarshal(value, &input))
	result, err := json.Marshal(&eventSummary{
		ID:         input.ID,
		User:       input.User.ID,
		Country:    input.Geo.Country,
		TotalCents: input.Order.TotalCents,
		OK:         input.Response.Status < 400,
	})
	check(err)
	return result
}
