"""What spans the outage and restoration tasks: phases, estimates, reports and the Storms page."""
