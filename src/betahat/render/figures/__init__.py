"""Pictures. Every module here imports matplotlib, so each is itself imported only when a picture is asked for."""
