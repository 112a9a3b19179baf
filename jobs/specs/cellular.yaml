# The DP-AlexNet paper's network: 3 macro stations, each with 5 micro stations within 1 km.
# The paper gives no reliabilities and no radio settings, so all of those here are made up.
#
#   distsec reliability jobs/specs/cellular.yaml --out runs/cellular
name: a cellular network

radio: {m: 2, threshold_db: 5, exponent: 3.5, power_dbm: 43, noise_dbm: -100, loss_db: 30}

components:
  core: 99.99%
  power: {fuzzy: [0.997, 0.999, 0.9999]}    # One feed for the north and the east macro station.
  north_macro: {successes: 4995, failures: 5}
  east_macro: {successes: 4990, failures: 10}
  west_macro: {successes: 1992, failures: 8}
  north_micro: {reliability: 0.99, count: 5}
  east_micro: {reliability: 0.99, count: 5}
  west_micro: {fuzzy: {centre: 0.98, spread: 0.01}, count: 5}
  north_radio: {link: {distance: 500}, count: 5}    # From each micro station to its macro station.
  east_radio: {link: {distance: 800, hops: 2}, count: 5}
  west_radio: {link: {distance: 1000, relays: 1}, count: 5}

structures:
  north: {series: [north_macro, power]}
  east: {series: [east_macro, power]}
  west: west_macro

  # A cell is covered if four of its micro stations reach the macro station.
  north_cell:
    at_least: 4
    of:
      - series: [north_micro.1, north_radio.1]
      - series: [north_micro.2, north_radio.2]
      - series: [north_micro.3, north_radio.3]
      - series: [north_micro.4, north_radio.4]
      - series: [north_micro.5, north_radio.5]
  east_cell:
    at_least: 4
    of:
      - series: [east_micro.1, east_radio.1]
      - series: [east_micro.2, east_radio.2]
      - series: [east_micro.3, east_radio.3]
      - series: [east_micro.4, east_radio.4]
      - series: [east_micro.5, east_radio.5]
  west_cell:
    at_least: 4
    of:
      - series: [west_micro.1, west_radio.1]
      - series: [west_micro.2, west_radio.2]
      - series: [west_micro.3, west_radio.3]
      - series: [west_micro.4, west_radio.4]
      - series: [west_micro.5, west_radio.5]

# A call from the north cell to the west cell, over a backhaul mesh, with the east cell covered too.
system:
  series:
    - north_cell
    - west_cell
    - series: [east, east_cell]
    - network:
        from: north
        to: west
        links:
          - [north, core, 0.995]
          - [east, core, 0.995]
          - [west, core, 0.99]
          - [north, east, {link: {distance: 2000, hops: 4}}]
          - [east, west, {link: {distance: 2000, hops: 3}}]

outage:
  snr_db: [-10, -5, 0, 5, 10, 15, 20, 25, 30]
  m: [1, 2, 3]
  hops: 3
  relays: [1, 2, 3, 4]

delay:
  distance: 1000
  slot_ms: 10
  range: [40, 50, 60, 80, 100, 125, 150, 200, 250, 300]
  density: [0.01, 0.02, 0.03, 0.05]
  success: [100%, 80%]
