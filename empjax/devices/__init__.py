"""The devices and hosts, and how work is split over them."""
