"""Vercel serves this file at /api/run, and its cron sends CRON_SECRET as a bearer token."""

import tasks

from tenure.web import dashboard

app = dashboard(tasks.app)
